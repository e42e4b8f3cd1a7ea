"""How the protocol's steps read in the pod's log."""

from pilotage.engines.mysql.protocol import steps

_PURPOSES: dict[type[steps.Step], str] = {
    steps.Write: "update the election record",
    steps.Found: "create the cluster's first data",
    steps.Start: "start mysqld",
    steps.Stop: "shut mysqld down",
    steps.Kill: "kill mysqld",
    steps.Exit: "end the pilot",
    steps.Disown: "restart mysqld with a new server UUID",
    steps.Rewind: "save and undo transactions that the primary lacks",
    steps.Clone: "replace the data with a copy of the primary's",
    steps.Refuse: "disconnect and refuse clients",
    steps.Gate: "make new clients wait",
    steps.Close: "stop taking writes",
    steps.Demote: "disconnect the replicas",
    steps.Admit: "let clients in",
    steps.Promote: "become the primary",
    steps.Require: "set how many replicas must acknowledge a commit",
    steps.Mark: "commit an empty transaction for the replicas to acknowledge",
    steps.ShutOut: "stop counting a replica's acknowledgements",
    steps.Readmit: "let a replica connect again",
    steps.Attach: "replicate from the primary",
    steps.Seal: "acknowledge on the present connection only",
    steps.Detach: "stop receiving from the primary",
    steps.Apply: "apply the relay log",
    steps.Forget: "drop the relay log, to fetch it again",
    steps.Trust: "count in elections again",
    steps.Distrust: "stop counting in elections",
}


def line(step: steps.Step) -> str:
    """Return the step's name in `protocol/steps.py`, what it does, and its cause if it has one."""
    text = f"{type(step).__name__} ({_PURPOSES[type(step)]})"
    return f"{text}: {step.cause}" if isinstance(step, steps.Kill | steps.Clone) else text
