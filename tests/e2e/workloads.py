"""Real containers, and ways to hear from them."""

import contextlib
import http.client
import http.server
import threading

from tests.e2e.images import BUSYBOX
from tests.e2e.isolation import NODE_ADDRESS
from tests.support.objects import active_pods, is_ready, named
from trimtab.model.kinds import ENDPOINT_SLICE

_PORT = 8080


def web_servers(name, count, says):
    """For any kind with replicas. Its pods have the label `app=NAME`, and answer with `says`."""
    script = f'echo "$0" >/dev/shm/index.html && exec httpd -f -p {_PORT} -h /dev/shm'
    container = {
        "name": "web",
        "image": BUSYBOX,
        "command": ["sh", "-c", script, says],
        "ports": [{"name": "http", "containerPort": _PORT}],
        "readinessProbe": {"httpGet": {"port": "http"}, "periodSeconds": 1},
    }
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1},
    }
    selector = {"matchLabels": {"app": name}}
    return named(name) | {"spec": {"replicas": count, "selector": selector, "template": template}}


def answers_of_pods(api, name):
    pods = filter(is_ready, active_pods(api, f"app={name}"))
    return sorted(_ask(pod["status"]["podIP"], _PORT) for pod in pods)


def answers_of_service(api, name):
    """From each address to which a kube-proxy would send its traffic."""
    return sorted(
        _ask(endpoint["addresses"][0], found["ports"][0]["port"])
        for found in api.list(ENDPOINT_SLICE, f"kubernetes.io/service-name={name}")
        for endpoint in found["endpoints"] or ()
        if endpoint["conditions"]["ready"]
    )


def _ask(address, port):
    with contextlib.closing(http.client.HTTPConnection(address, port, timeout=3)) as connection:
        try:
            connection.request("GET", "/")
            return connection.getresponse().read().decode().strip()
        except (OSError, http.client.HTTPException) as error:
            return f"{address}: {error}"


class Inbox(http.server.ThreadingHTTPServer):
    """Takes what containers post to `url`, and keeps each waiting until `may_answer` is set."""

    def __init__(self):
        super().__init__((NODE_ADDRESS, 0), _Receiver)
        self.url = f"http://{NODE_ADDRESS}:{self.server_port}/"
        self.messages = []
        self.may_answer = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.may_answer.wait()
        self.send_response(200)
        self.end_headers()
