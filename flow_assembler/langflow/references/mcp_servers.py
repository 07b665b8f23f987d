"""MCP servers, by their names alone. None is connected to, and no configuration is read."""

from langflow.services.database.models.mcp_server.model import MCPServer
from sqlalchemy import select

from flow_assembler.langflow.database import Database, rows
from flow_assembler.langflow.references.cases import Asked, owners_of
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import NamedReference


def resolve(asked: Asked[NamedReference], database: Database) -> None:
    query = select(MCPServer.user_id, MCPServer.name).where(MCPServer.user_id.in_(owners_of(asked)))
    servers = {(str(owner), name) for owner, name in database.run(rows(query))}
    for case, each in asked:
        if (case.header.owner, each.name) not in servers:
            cause = f"uses the MCP server {quote(each.name)}, which the flow's owner has not set up"
            hint = "Add a server of that name in Settings > MCP Servers, or choose another."
            case.add(each.finding("mcp-server-missing", cause, hint, stops_run=each.needed))
