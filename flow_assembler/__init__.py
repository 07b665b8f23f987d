from flow_assembler.assembly import assemble
from flow_assembler.restoring import restore
