"""Long-lived processes with simulated CPU devices, so that tests share one import of JAX."""

import io
import multiprocessing
import socket
import traceback
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest import mock

TIMEOUT_SECONDS = 300


def make_host_flags(process_count):
    """Return each process's flags for a job whose coordinator uses a free loopback port."""
    if process_count == 1:
        return [[]]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    flags = [f"--coordinator=127.0.0.1:{port}", f"--processes={process_count}"]
    return [[*flags, f"--process_id={index}"] for index in range(process_count)]


class DeviceWorkers:
    """A job of `process_count` processes with `device_count` devices each."""

    def __init__(self, process_count, device_count):
        context = multiprocessing.get_context("spawn")
        self._host_flags = make_host_flags(process_count)
        self._connections = []
        self._processes = []
        for _ in range(process_count):
            connection, child_connection = context.Pipe()
            process = context.Process(target=_serve_calls, args=(child_connection, device_count))
            process.start()
            child_connection.close()
            self._connections.append(connection)
            self._processes.append(process)

    def run_command(self, *arguments, last_process_flags=()):
        """Run a `gcart` command in every process, and return a `CompletedProcess` for each."""
        commands = [[*arguments, *flags] for flags in self._host_flags]
        commands[-1] += last_process_flags
        # A process can join a job only once, and then stays in it.
        self._host_flags = [[] for _ in commands]
        return self._call(_run_command, [[list(map(str, command))] for command in commands])

    def call_function(self, function):
        """Call a module-level `function` in every process, and return the first's result."""
        return self._call(function, [[] for _ in self._processes])[0]

    def close(self):
        """Stop the processes, and return their exit codes."""
        for connection in self._connections:
            connection.close()
        for process in self._processes:
            process.join(60)
            process.kill()
        return [process.exitcode for process in self._processes]

    def _call(self, function, argument_lists):
        for connection, arguments in zip(self._connections, argument_lists, strict=True):
            connection.send((function, arguments))
        replies = []
        for connection in self._connections:
            assert connection.poll(TIMEOUT_SECONDS), f"{function.__name__} timed out"
            replies.append(connection.recv())
        for _, error in replies:
            assert error is None, error
        return [result for result, _ in replies]


def _serve_calls(connection, device_count):
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", device_count)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))


def _run_command(arguments):
    from gcart_jax.cli.main import main

    with (
        mock.patch("os._exit"),  # A failed command in a job of several processes calls this.
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        status = main(arguments)
    return CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())
