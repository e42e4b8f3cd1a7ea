"""A server on loopback that stands in for a store and for a cloud's token service."""

import base64
import contextlib
import json
import ssl
from dataclasses import dataclass

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pilotage.api.backup import StoreSpec
from pilotage.backup.repository.bucket import Bucket

KEY = base64.b64encode(b"not a real key").decode()
GOOGLE = {"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": True}
SECRETS = {
    "s3": {"AWS_ACCESS_KEY_ID": "who", "AWS_SECRET_ACCESS_KEY": KEY + "\n"},
    "az": {"AZURE_STORAGE_ACCOUNT_NAME": "account", "AZURE_STORAGE_ACCOUNT_KEY": KEY},
    "gs": {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(GOOGLE)},
}
HEADERS = {"ETag": '"1"', "Last-Modified": "Thu, 31 Jan 2030 02:00:00 GMT"}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: str


@dataclass
class Server:
    url: str
    requests: list[Request]

    def bucket(self, scheme, secret=None, **spec):
        secret = SECRETS[scheme] if secret is None else secret
        spec = StoreSpec(
            url=f"{scheme}://box/prod/", endpoint=self.url, credentials_secret="s" if secret else "", **spec
        )
        return Bucket(spec, {key: value.encode() for key, value in secret.items()})


@contextlib.asynccontextmanager
async def serving(answer, tls: ssl.SSLContext | None = None):
    """Run a server. `answer` is given each Request, and returns a status, a body and perhaps headers."""

    async def handle(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        requests.append(
            Request(request.method, request.path, dict(request.query), headers, await request.text())
        )
        status, body, *more = answer(requests[-1])
        return web.Response(status=status, body=body.encode(), headers=HEADERS | dict(*more))

    requests = []
    server = RawTestServer(handle, host="127.0.0.1")
    await server.start_server(ssl=tls)
    try:
        yield Server(str(server.make_url("/")), requests)
    finally:
        await server.close()


def error(status, code, message="No."):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
