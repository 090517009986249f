"""Sends frames whose header goes by Python's socket, and whose body by libc's own handle.

Arguments: the path of liblink.so; write, send or sendfile; and from_the_start or late.
"""

import ctypes
import os
import socket
import sys

IN_QUEUE, ANYWHERE = 1, 3
helper_path, function, moment = sys.argv[1:]
helper = ctypes.CDLL(helper_path)
helper.link_open.restype = ctypes.POINTER(ctypes.c_int)
helper.link_next_record.restype = ctypes.c_char_p
link = helper.link_open()
near = socket.socket(fileno=link[0])
file = os.memfd_create("body")
BODY = b"<body>\n"
os.write(file, BODY)

if moment == "late":
    helper.link_hold(link, IN_QUEUE)
call = getattr(ctypes.CDLL("libc.so.6"), function)
size = ctypes.c_size_t(len(BODY))
for frame in range(50):
    helper.link_expect(link, BODY, size)
    if function == "sendfile":
        sent = call(near.fileno(), file, ctypes.byref(ctypes.c_long(0)), size)
    else:
        sent = call(near.fileno(), BODY, size, 0)
    assert sent == len(BODY)
    helper.link_hold(link, ANYWHERE)
    near.sendall(helper.link_next_record(link))
near.close()
helper.link_receive_end(link)
