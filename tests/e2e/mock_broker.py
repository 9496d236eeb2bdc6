"""The broker that comes with librdkafka, on loopback. Python's client cannot make it refuse a request."""

import ctypes

OFFSET_COMMIT, JOIN_GROUP = 8, 11
GROUP_AUTHORIZATION_FAILED, FENCED_INSTANCE_ID = 30, 82


class MockBroker:
    def __init__(self):
        self.library = ctypes.CDLL("librdkafka.so.1")
        for function in (self.library.rd_kafka_new, self.library.rd_kafka_mock_cluster_new):
            function.restype = ctypes.c_void_p
        self.library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        self.owner = ctypes.c_void_p(self.library.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
        self.cluster = ctypes.c_void_p(self.library.rd_kafka_mock_cluster_new(self.owner, 1))
        self.address = self.library.rd_kafka_mock_cluster_bootstraps(self.cluster).decode()

    def refuse_next(self, request, error):
        self.library.rd_kafka_mock_push_request_errors_array(
            self.cluster, request, ctypes.c_size_t(1), ctypes.byref(ctypes.c_int(error)))

    def close(self):
        self.library.rd_kafka_mock_cluster_destroy(self.cluster)
        self.library.rd_kafka_destroy(self.owner)
