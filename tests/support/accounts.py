"""Asking a server on loopback as another account of the machine."""

import os
import socket
import sys
from urllib.parse import urlsplit

CAN_CHANGE_ACCOUNT = sys.platform == "linux" and os.geteuid() == 0
NOBODY = 65534


def socket_of(account):
    os.seteuid(account)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)


def status(address, path, account, headers="Host: localhost"):
    with socket_of(account) as client:
        client.connect(("127.0.0.1", urlsplit(address).port))
        client.sendall(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        return int(client.recv(100).split()[1])
