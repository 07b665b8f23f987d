"""The two clients, their deliveries, and the calls that take several steps."""

from flow_assembler.client.asynchronous import AsyncClient
from flow_assembler.client.blocking import Client
from flow_assembler.client.delivery import Delivery

__all__ = ["AsyncClient", "Client", "Delivery"]
