"""A study's server, within the test's own process or as the command, and a participant's socket without a browser."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import Future
from itertools import count

import psutil
import websocket
from servers import free_port

import tahi_nb as tahi
from tahi_nb.serve.server import listening

_KEYS = count()


class Server:
    """Serves `study` on loopback. It can be stopped, and started again on the same port."""

    def __init__(self, study, port=0):
        self.study, self.port = study, port

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def link(self, participant="p01", **terms):
        """A participant's link, which is made if need be."""
        token = self.study.links.invite(participant, **terms)[participant].split("/")[-2]
        return f"{self.url}p/{token}/"

    def start(self):
        ready, self._stopped = Future(), Future()

        async def run():
            try:
                async with listening(tahi.Study(self.study.folder), "127.0.0.1", self.port) as address:
                    ready.set_result(address)
                    await asyncio.wrap_future(self._stopped)
            except Exception as error:
                ready.set_exception(error)

        self._thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        self._thread.start()
        self.url = ready.result()
        self.port = int(self.url.split(":")[2].partition("/")[0])

    def stop(self):
        if not self._stopped.done():
            self._stopped.set_result(None)
        self._thread.join()


class ServerCommand:
    """`tahi serve` as a process, under a soft limit of 1,024 open files. It keeps its port when it is started again."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        limit = "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (1024, r.getrlimit(r.RLIMIT_NOFILE)[1]))"
        program = f"{limit}; from tahi_nb.cli.main import main; main()"
        command = [sys.executable, "-c", program, "serve", str(self.folder), "--port", str(self.port)]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE)
        if not self.process.stdout.readline():
            raise RuntimeError("`tahi serve` did not start.")

    def kill(self):
        """Give the server no chance to tidy up."""
        self.process.kill()
        self.process.wait()


class Tab:
    """Speaks to the server as a participant's page does."""

    def __init__(self, link, **options):
        self.socket = websocket.create_connection(f"{link.replace('http', 'ws', 1)}socket", timeout=120, **options)
        self.state, self.waits = {}, []

    @property
    def view(self):
        return self.until(lambda view: view)

    def receive(self):
        message = json.loads(self.socket.recv())
        self.state |= message.get("state", {})
        self.waits += [message] if message["type"] == "wait" else []
        return message

    def until(self, holds):
        """The view, once it satisfies `holds`."""
        while not ("view" in self.state and holds(self.state["view"])):
            self.receive()
        return self.state["view"]

    def act(self, name, /, target=None, kind="act", key=None, **args):
        """The answer to an action on the task or the page that is shown."""
        target, key = target or self.view.get("task", {}).get("id") or self.view["key"], key or f"k{next(_KEYS)}"
        return self.send({"type": kind, "key": key, "target": target, "name": name, "args": args})

    def send(self, message):
        """The answer to a message, which is sent once the page is open."""
        self.until(bool)
        self.socket.send(json.dumps(message))
        while (answer := self.receive()).get("key") != message["key"]:
            pass
        return answer

    def close(self):
        self.socket.close()
