"""Serves both applications on loopback."""

from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler


class _Handler(WSGIRequestHandler):
    # Otherwise each response waits 40 ms between its headers and its body.
    disable_nagle_algorithm = True


class _Server(ThreadedWSGIServer):
    request_queue_size = 256


def application_server(port: int) -> ThreadedWSGIServer:
    server = _Server(("127.0.0.1", port), _Handler)
    server.set_app(StaticFilesHandler(WSGIHandler()))
    return server
