"""A child that makes one node of an installed component, and ends. Like a dry run, it reaches nothing."""

import os
import socket
import sys
from pathlib import Path
from typing import BinaryIO, NoReturn

import orjson

from flow_assembler.model.fixes import NodeWish
from flow_assembler.runtime.construction.attempts import Attempts
from flow_assembler.runtime.dry_run.contacts import Contacts
from flow_assembler.runtime.dry_run.world import stand_in_world
from flow_assembler.runtime.editing import make_node


def serve_editing(channel: socket.socket, requests: BinaryIO, folder: Path, attempts: Attempts) -> NoReturn:
    requests.readline()
    wish, contacts, loaded = NodeWish.from_json(requests.readline()), Contacts(), len(sys.modules)
    contacts.watch(attempts)
    with stand_in_world(folder, contacts):
        node = make_node(wish)
    channel.sendall(orjson.dumps([node, list(sys.modules)[loaded:]]) + b"\n")
    os._exit(0)
