"""Stands between jobsight and ClickHouse, to count what passes and to act before a request does."""

import http.client
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit


class Relay(ThreadingHTTPServer):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            relay = self.server
            relay.requests.append(unquote(self.path.partition("&query=")[2]) or body.decode())
            relay.settings = dict(parse_qsl(urlsplit(self.path).query))
            verdict = relay.fails(relay.requests[-1])
            status, reply = verdict if isinstance(verdict, tuple) else (500, b"Code: 1. The relay fails it.")
            if not verdict:
                with closing(http.client.HTTPConnection("127.0.0.1", relay.target, timeout=300)) as connection:
                    connection.request("POST", "/?" + urlencode(relay.settings, quote_via=quote), body,
                                       {"Authorization": self.headers["Authorization"]})
                    answer = connection.getresponse()
                    status, reply = answer.status, answer.read()
            relay.received += len(reply)
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.target = urlsplit(store).port
        self.store = store.replace(f":{self.target}/", f":{self.server_port}/")
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self, fails=lambda sql: False):
        """The function is true of the requests that are to fail, or gives a status and a reply. It may change the
        request's settings."""
        self.requests, self.received, self.fails = [], 0, fails

    def fail_from(self, number, until=None):
        """Requests count from 1."""
        self.reset(lambda _: number <= len(self.requests) <= (until or len(self.requests)))

    def close(self):
        self.shutdown()
        self.server_close()
