"""A stand-in for the Power BI REST API on loopback, and a credential that it accepts.

It follows Microsoft's reference for Get Groups, Get Datasets, Get Parameters and Execute Queries.
"""

import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import polars as pl

from tests.collecting.stand_in import CAPACITY, ITEMS, OTHER_CAPACITY, SIZES

TOKEN = "stand-in-token-5f1c"
SCOPE = "https://analysis.windows.net/powerbi/api/.default"
WORKSPACE = "Microsoft Fabric Capacity Metrics 1/5/2026 4:44:46 PM"
MODEL_ID = "5a1e5000-0000-4000-8000-000000000001"


class Credential:
    def __init__(self, lasts_seconds=3600):
        self.asked, self._lasts_seconds = 0, lasts_seconds

    def get_token(self, scope):
        assert scope == SCOPE
        self.asked += 1
        return SimpleNamespace(token=TOKEN, expires_on=time.time() + self._lasts_seconds)


def install_fake_az(folder):
    """Write an `az` that grants the stand-in's token. Put `folder` first on PATH."""
    granted = json.dumps({"accessToken": TOKEN, "expires_on": int(time.time()) + 3600})
    (folder / "az").write_text(f"#!/bin/sh\necho '{granted}'\n")
    (folder / "az").chmod(0o755)
    if sys.platform == "win32":
        (folder / "az.cmd").write_text(f"@echo {granted}\n")


def small_tenant(model):
    """Both capacities, answered by one model, which gains the sizes of two semantic models."""
    model.tables[SIZES] = pl.DataFrame(
        {"Item Id": [MODEL_ID.upper(), MODEL_ID.upper(), "gone"], "Item size (GB)": [2.5, 1, 0.5]}
    )
    model.tables[ITEMS] = pl.DataFrame(
        {"Item Id": [MODEL_ID.upper()], "Item name": "Ledger", "Workspace name": "Comptabilité"}
    )
    return {CAPACITY: model, OTHER_CAPACITY: model}


def query_error(message):
    detail = {"code": "DetailsMessage", "detail": {"type": 1, "value": message}}
    code = {"code": "DatasetExecuteQueriesError"}
    return {"error": code | {"pbi.error": code | {"parameters": {}, "details": [detail]}}}


class PowerBI:
    """Serves a model per capacity id. `intercept(path, dax)` may return (status, body, headers)."""

    def __init__(self, models):
        self.models, self.requests, self.intercept = models, [], lambda path, dax: None
        self.parameters = {"UTC_offset": "0", "CapacitiesList": "", "RegionName": "Default"}
        self.workspaces = [{"id": f"w{n}", "name": f"Team {n}"} for n in range(5)]
        self.workspaces.append({"id": "app", "name": WORKSPACE})
        self.datasets = {
            "app": [{"id": "m", "name": "Fabric Capacity Metrics", "createdDate": "2026-01-05"}]
        }
        self.page_size = 4
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.power_bi = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, target, authorization, body):
        url, dax = urlsplit(target), body and body["queries"][0]["query"]
        path = url.path.removeprefix("/v1.0/myorg/")
        self.requests.append((method, path, dax))
        if authorization != f"Bearer {TOKEN}":
            return 403, {"error": {"code": "TokenExpired"}}, {}
        if instead := self.intercept(path, dax):
            return instead
        match [method, *path.split("/")]:
            case ["GET", "groups"]:
                asked = {name: int(value) for name, (value,) in parse_qs(url.query).items()}
                page = self.workspaces[asked.get("$skip", 0) :][: asked.get("$top")]
                return 200, {"value": page[: self.page_size]}, {}
            case ["GET", "groups", workspace, "datasets"]:
                return 200, {"value": self.datasets.get(workspace, [])}, {}
            case ["GET", "groups", "app", "datasets", "m", "parameters"]:
                values = [{"name": n, "currentValue": v} for n, v in self.parameters.items()]
                return 200, {"value": values}, {}
            case ["POST", "groups", "app", "datasets", "m", "executeQueries"]:
                return self._execute(dax, body.get("serializerSettings", {}))
        return 404, {"error": {"code": "PowerBIEntityNotFound"}}, {}

    def _execute(self, dax, settings):
        for name in re.findall(r"(?m)^ *MPARAMETER '(\w+)'", dax):
            if name not in self.parameters:
                return 400, query_error(f"The parameter '{name}' does not exist."), {}
        model = self.models[next((guid for guid in self.models if guid in dax), CAPACITY)]
        model.shape, model.sends_blanks = "json", settings.get("includeNulls", False)
        reply = model(dax)
        if "error" in reply:
            return 400, query_error(reply["error"]["message"]), {}
        return 200, reply, {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, headers = self.server.power_bi.answer(
            self.command, self.path, self.headers["Authorization"], sent and json.loads(sent)
        )
        if status is None:  # the connection drops
            return
        # A byte order mark, which not every JSON parser takes.
        data = body if isinstance(body, bytes) else json.dumps(body).encode("utf-8-sig")
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = _serve

    def log_message(self, *arguments):
        pass
