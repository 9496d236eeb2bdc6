"""The current engine of ClickHouse, from its makers' library chdb, behind as much of the HTTP interface as we use."""

import base64
import ctypes
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from clickhouse import PASSWORD, USER


class Engine:
    def __init__(self, library, directory):
        self.library = ctypes.CDLL(library)
        pointer = ctypes.c_void_p
        for name, result, arguments in (
                ("connect", ctypes.POINTER(pointer), (ctypes.c_int, pointer)),
                ("query", pointer, (pointer, ctypes.c_char_p, ctypes.c_char_p)),
                ("result_error", ctypes.c_char_p, (pointer,)), ("result_buffer", pointer, (pointer,)),
                ("result_length", ctypes.c_size_t, (pointer,)), ("destroy_query_result", None, (pointer,))):
            function = getattr(self.library, f"chdb_{name}")
            function.restype, function.argtypes = result, arguments
        words = (ctypes.c_char_p * 2)(b"clickhouse", f"--path={directory}/current".encode())
        self.connection = self.library.chdb_connect(2, words).contents
        self.rows = Path(directory) / "rows"
        self.lock = threading.Lock()

    def run(self, sql):
        result = self.library.chdb_query(self.connection, sql.encode(), b"TabSeparated")
        try:
            if complaint := self.library.chdb_result_error(result):
                raise ValueError(complaint.decode(errors="replace"))
            return ctypes.string_at(self.library.chdb_result_buffer(result), self.library.chdb_result_length(result))
        finally:
            self.library.chdb_destroy_query_result(result)

    def answer(self, settings, body):
        with self.lock:
            self.run(f"USE {settings.pop('database', 'default')}")
            insert = settings.pop("query", None)
            # That one is of the HTTP interface itself.
            names = settings.keys() - {"wait_end_of_query"}
            if names:
                self.run("SET " + ", ".join(f"{name} = '{settings[name]}'" for name in names))
            if insert:
                self.rows.write_bytes(body)
                return self.run(insert.replace(" FORMAT ", f" FROM INFILE '{self.rows}' FORMAT "))
            return self.run(body.decode())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        settings = dict(parse_qsl(urlsplit(self.path).query))
        login = (f"{settings.pop('user')}:{settings.pop('password')}" if "user" in settings
                 else base64.b64decode(self.headers.get("Authorization", "")[6:]).decode())
        try:
            if login != f"{USER}:{PASSWORD}":
                raise ValueError("Code: 516. Wrong password")
            status, reply = 200, self.server.engine.answer(settings, body)
        except ValueError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    engine = Engine(sys.argv[1], os.getcwd())
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    server.engine = engine
    server.serve_forever()
