"""Gives each Application a Deployment and a Service."""
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sync(parent, children):
    name, spec = parent["metadata"]["name"], parent["spec"]
    labels = {"application": name}
    container = {"name": "app", "image": spec["image"], "ports": [{"containerPort": spec["port"]}]}
    deployment = {
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }
    service = {
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": spec["port"]}]},
    }
    observed = children["Deployment.apps/v1"].get(name, {})
    ready = observed.get("status", {}).get("readyReplicas", 0)
    return {"status": {"readyReplicas": ready}, "children": [deployment, service]}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(sync(request["parent"], request["children"])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 128  # The host calls for many parents at once.
server = ThreadingHTTPServer((os.getenv("HOST") or "127.0.0.1", int(os.getenv("PORT", "8080"))), Hook)
print("Listening on http://%s:%d" % server.server_address, flush=True)
server.serve_forever()
