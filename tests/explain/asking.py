"""Runs the command in this process, as a new one for each question would take too long."""

import contextlib
import io
import json
from typing import NamedTuple
from unittest import mock

from tests.support.waiting import eventually
from trimtab.cli import main

AT_ONCE = "--stuck-after=0"
PATIENT = "--stuck-after=1h"


class Answer(NamedTuple):
    code: int
    out: str
    err: str


def run(*arguments):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch("sys.argv", ["trimtab", "explain", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            code = end.code
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Answer(code, out.getvalue(), err.getvalue())


def nodes(tops):
    for top in tops:
        yield top
        yield from nodes(top["children"])


def codes(report):
    return {cause["code"] for node in nodes(report["objects"]) for cause in node["causes"]}


class Asker:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig

    def __call__(self, *arguments):
        return run(*arguments, f"--kubeconfig={self.kubeconfig}")

    def json(self, *arguments):
        answer = self(*arguments, "-o", "json")
        assert answer.out, answer.err
        report = json.loads(answer.out)
        exits = {"healthy": 0, "progressing": 0, "stuck": 1, "unknown": 2}
        assert answer.code == exits[report["verdict"]]
        return report

    def until(self, verdict, code, *arguments, saying=""):
        """The report, once the cluster has come to that state."""

        def reached():
            report = self.json(*arguments)
            cause = report["cause"] or {"code": None, "message": ""}
            assert (report["verdict"], cause["code"]) == (verdict, code), self(*arguments).out
            assert saying in cause["message"]
            return report

        return eventually(reached, 60)

    def stuck(self, code, *arguments, saying=""):
        return self.until("stuck", code, *arguments, AT_ONCE, saying=saying)

    def healthy(self, *arguments):
        return self.until("healthy", None, *arguments)
