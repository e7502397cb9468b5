"""softwarp debug --dap, through the client of the package dap-python."""

import json
import os
import subprocess
import sys
import unittest
from collections import deque
from typing import Any

from programs import BUILD, CLIENTS, FOLDER, HERE, SOFTWARP, line_of

sys.path.insert(0, str(CLIENTS))
import dap  # noqa: E402
from dap import base, events, responses  # noqa: E402


class Handler(dap.handler.Handler):
    """The package takes the body of an answer that has none for a whole message."""

    def handle_response(self, response: Any) -> Any:
        return super().handle_response(response) if response.body or not response.success else None


class Editor(unittest.TestCase):
    """The client checks each message against its models of the protocol."""

    def open(self, command: list[str], **configuration: Any) -> None:
        self.adapter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enterContext(self.adapter)
        self.client = dap.Client("softwarp")
        self.client.handler = Handler(self.client)
        self.received: deque[Any] = deque()
        self.output = ""
        self.assertTrue(self.expect(responses.Initialized).supportsStepBack)
        self.client.send_request("launch", configuration)

    def expect(self, kind: Any) -> Any:
        assert self.adapter.stdin and self.adapter.stdout
        self.adapter.stdin.write(self.client.send())
        self.adapter.stdin.flush()
        while True:
            while not self.received:
                data = os.read(self.adapter.stdout.fileno(), 65536)
                self.assertTrue(data, self.output)
                self.received.extend(self.client.receive(data))
            message = self.received.popleft()
            if isinstance(message, kind):
                return message
            self.assertNotIsInstance(message, base.ErrorResponse | events.TerminatedEvent)
            if isinstance(message, events.OutputEvent):
                self.output += message.output

    def top_frame(self) -> Any:
        self.client.stack_trace(1)
        return self.expect(responses.StackTraceResponse).stackFrames[0]

    def variables(self, reference: int) -> dict[str, Any]:
        self.client.variables(reference)
        return {one.name: one for one in self.expect(responses.VariablesResponse).variables}

    def evaluate(self, text: str) -> str:
        self.client.evaluate(text, frame_id=1, context="repl")
        return str(self.expect(responses.EvaluateResponse).result)

    def test_from_a_wrong_result_back_to_its_store(self) -> None:
        extension = BUILD / "share/softwarp/vscode"
        (debugger,) = json.loads((extension / "package.json").read_text())["contributes"][
            "debuggers"
        ]
        command = [debugger["runtime"], str(extension / debugger["program"])]
        self.open(command, program=str(FOLDER / "product"))
        self.expect(events.InitializedEvent)
        source, line = {"path": str(HERE / "product.cu")}, line_of("product.cu", "add")
        wanted = [{"line": line, "condition": "row == 9 && column == 2 && k == 3"}, {"line": 30}]
        self.client.set_breakpoints(source, wanted)
        placed = self.expect(responses.SetBreakpointsResponse).breakpoints
        self.assertEqual([one.verified for one in placed], [True, False])
        self.client.configuration_done()
        self.assertEqual(self.expect(events.StoppedEvent).reason, "breakpoint")

        self.client.threads()
        (thread,) = self.expect(responses.ThreadsResponse).threads
        self.assertEqual(thread.name, "block (0,1,0), thread (2,1,0)")
        frame = self.top_frame()
        self.assertEqual(
            (frame.name, frame.source.path, frame.line), ("multiply", source["path"], line)
        )
        self.client.scopes(frame.id)
        scope = self.expect(responses.ScopesResponse).scopes[0]
        variables = self.variables(scope.variablesReference)
        self.assertEqual([variables[name].value for name in ("row", "sum")], ["9", "290"])
        self.assertEqual(variables["left"].type, "float [8][8]")
        row = self.variables(variables["left"].variablesReference)["[1]"]
        elements = self.variables(row.variablesReference).values()
        self.assertEqual([int(one.value) for one in elements], list(range(288, 296)))
        self.assertIn("active mask 0xffffffff", self.evaluate("lanes sum"))
        self.client.evaluate("sum +")
        self.assertIn("syntax error", self.expect(base.ErrorResponse).message)

        self.client.set_breakpoints(source, [])
        self.client.step_out(1)
        self.expect(events.StoppedEvent)
        self.assertEqual(self.evaluate("c[37]"), "-682")
        self.client.data_breakpoint_info("c[37]")
        data = self.expect(responses.DataBreakpointInfoResponse).dataId
        self.client.set_data_breakpoints([{"dataId": data}])
        self.client.reverse_continue(1)
        self.assertEqual(self.expect(events.StoppedEvent).reason, "data breakpoint")
        self.assertEqual(self.top_frame().line, line_of("product.cu", "stray"))
        self.assertIn("Written by block (1,2,0), thread (2,5,0)", self.output)
        for _ in range(2):
            self.client.step_back(1)
            self.expect(events.StoppedEvent)
        self.assertEqual(self.top_frame().line, line_of("product.cu", "test"))

        self.client.set_data_breakpoints([])
        self.client.continue_(1)
        self.assertEqual(self.expect(events.ExitedEvent).exitCode, 0)
        self.assertIn("c[37] is -682\n", self.output)

    def test_pause(self) -> None:
        self.open(
            [str(SOFTWARP), "debug", "--dap", str(FOLDER / "scenes"), "endless"], stopOnEntry=True
        )
        self.client.configuration_done()
        self.assertEqual(self.expect(events.StoppedEvent).reason, "entry")
        self.client.continue_(1)
        self.client.pause(1)
        self.assertEqual(self.expect(events.StoppedEvent).reason, "pause")
        self.assertEqual(self.top_frame().name, "endless")
        self.client.disconnect()
        self.expect(type(None))
        self.assertEqual(self.adapter.wait(), 0)

    def test_a_missing_program(self) -> None:
        self.open([str(SOFTWARP), "debug", "--dap"], program="/nowhere/a.out")
        self.assertIn("no program /nowhere/a.out", self.expect(base.ErrorResponse).message)


if __name__ == "__main__":
    unittest.main()
