from pilotage.pilot.children import Children
from pilotage.pilot.supervisor import Supervisor
from tests.kube.fakes import until


def supervisor():
    return Supervisor(Children(lambda: None), lambda line: line.partition("error: ")[2])


async def test_a_failed_start_keeps_its_last_error_and_pauses():
    server = supervisor()
    server.start(["sh", "-c", "echo error: outer; echo error: inner; echo bye; exit 1"])
    await until(lambda: not server.running)
    assert (server.failure, server.may_start) == ("inner", False)
    server.reset_failures()
    assert (server.failure, server.may_start) == ("", True)


async def test_a_server_that_was_up_starts_again_at_once():
    server = supervisor()
    server.start(["sh", "-c", "exit 1"])
    server.came_up()
    await until(lambda: not server.running)
    assert (server.failure, server.up, server.may_start) == ("", False, True)


async def test_a_server_that_ignores_the_stop_is_killed(tmp_path):
    server, deaf = supervisor(), tmp_path / "deaf"
    server.start(["sh", "-c", 'trap "" TERM; touch "$0"; sleep 600', str(deaf)])
    await until(deaf.exists)
    await server.stop(0.05)
    assert (server.running, server.failure) == (False, "")


async def test_a_missing_program_is_a_failure():
    server = supervisor()
    server.start(["/absent/server"])
    assert "is this the right image?" in server.failure
