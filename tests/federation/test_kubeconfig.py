"""What a Site's kubeconfig may hold."""

import pytest
import yaml

from pilotage.errors import Refusal
from pilotage.federation import kubeconfig

GOOD = kubeconfig.write("https://127.0.0.1:1", b"", "t0ken")


async def test_what_join_writes_is_read():
    assert await kubeconfig.read(GOOD.encode()).authorize() == "Bearer t0ken"


@pytest.mark.parametrize(
    ("part", "field"),
    [
        *(
            ("user", field)
            for field in ("exec", "auth-provider", "tokenFile", "client-key", "client-certificate")
        ),
        ("cluster", "certificate-authority"),
        ("cluster", "proxy-url"),
    ],
)
def test_a_program_or_a_path_is_refused_by_its_field(part, field):
    body = yaml.safe_load(GOOD)
    body[f"{part}s"][0][part][field] = "absent"
    with pytest.raises(Refusal, match=f"has the field {field}"):
        kubeconfig.read(yaml.safe_dump(body).encode())


@pytest.mark.parametrize(
    "text", ["", "a: [t0ken", "[]", GOOD.replace("https", "http"), GOOD.replace("current-", "x")]
)
def test_what_cannot_be_read_is_refused_without_being_quoted(text):
    with pytest.raises(Refusal, match="needs a current context") as caught:
        kubeconfig.read(text.encode())
    assert "t0ken" not in str(caught.value)
