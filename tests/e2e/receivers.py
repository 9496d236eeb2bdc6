"""A real mail server and a web server, on loopback, that keep what they are sent."""

import asyncio
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.smtp import SMTP


class MailServer:
    def __init__(self, **options):
        self.mails = []
        self.is_down = False
        self.loop = asyncio.new_event_loop()
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.server = self.loop.run_until_complete(
            self.loop.create_server(lambda: SMTP(self, hostname="localhost", loop=self.loop, **options), sock=listener))
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    async def handle_DATA(self, server, session, envelope):
        if self.is_down:
            return "451 Try again later"
        if envelope.rcpt_tos[0].startswith("unknown"):
            return "550 No such user"
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def take(self):
        """What has come since the last time."""
        mails, self.mails = self.mails, []
        return mails

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.server.close()


class Webhook(HTTPServer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.server.status == 200:
                self.server.bodies.append(body)
            self.send_response(self.server.status)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.bodies = []
        self.status = 200
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def close(self):
        self.shutdown()
        self.server_close()


def text_of(mail):
    return mail.get_body(("plain",)).get_content()
