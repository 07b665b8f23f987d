"""Calls that most of the library's tests make."""

from flow_assembler.assembly import assemble
from flow_assembler.settings import Settings
from tests.support.builder import flow


def structure(nodes, edges=(), **settings):
    """The outcome of the pipeline alone: no component is constructed."""
    return assemble(flow(nodes, edges), instantiate=False, settings=Settings(**settings) if settings else None)


def built(nodes, edges=(), **settings):
    """The outcome with every component constructed."""
    return assemble(flow(nodes, edges), settings=Settings(**settings) if settings else None)
