"""The table of diagnostic codes. It feeds docs/reference/diagnostics.md; a code never changes its meaning."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Code(NamedTuple):
    severity: Severity
    meaning: str
    # The job ended with no verdict on the flow: its status is `failed`, and nothing is cached.
    no_verdict: bool = False


CODES: dict[str, Code] = {
    "unreadable-file": Code("error", "A file, folder or ZIP could not be read."),
    "unwritable-file": Code("error", "`fix --write` could not replace a file, and left it as it was."),
    "invalid-json": Code("error", "The input is not JSON, or holds an integer beyond 64 bits."),
    "not-a-flow": Code("error", "The JSON does not hold exactly one flow with `nodes` and `edges`."),
    "limit-exceeded": Code("error", "The input is past a limit. The hint names the setting."),
    "malformed-node": Code("error", "A node lacks a part that Langflow always saves."),
    "duplicate-node-id": Code("warning", "Several nodes have one id. Only the last of them runs."),
    "malformed-edge": Code("error", "An edge's ends or handles cannot be read."),
    "edge-repaired": Code("warning", "An edge is in an old or inconsistent form, and was understood anyway."),
    "group-proxy-broken": Code("error", "A group passes an edge or a value to a member or field that it lacks."),
    "group-repaired": Code("warning", "A group is in a form that Langflow cannot load, and was understood anyway."),
    "group-output-guessed": Code("warning", "An edge out of a group names no member, and several could be meant."),
    "component-migrated": Code("note", "The component's type has a new name."),
    "component-name-ambiguous": Code("warning", "An old type name has several successors, so it was kept."),
    "component-updated": Code("note", "Custom components are off, so the installed code replaced the saved code."),
    "blocked-component": Code("error", "The operator has blocked this component."),
    "custom-code-forbidden": Code("error", "Custom components are off, and the code is not trusted."),
    "unknown-vertex": Code("error", "An edge names a component that is not in the flow."),
    "invalid-handles": Code("error", "The types at the two ends of an edge do not meet."),
    "no-matched-type": Code("error", "The source has no such output, or the output no longer gives a fitting type."),
    "unknown-input": Code("warning", "An edge leads to a field that the target lacks, so it carries nothing."),
    "input-type-mismatch": Code("warning", "The field that an edge leads to does not take the edge's type."),
    "input-overfilled": Code("warning", "Several edges lead into a field that holds one value."),
    "invalid-field-type": Code("error", "A field has a type that Langflow does not know."),
    "invalid-field-value": Code("error", "A field's value cannot be converted to the field's type."),
    "unsafe-file-path": Code("error", "A file's path has a `..` segment."),
    "unusual-file-path": Code(
        "warning", "A relative path is not `<flow id>/<name>`, so lfx will refuse it at run time."
    ),
    "required-input-missing": Code("warning", "A shown field that the component needs has no value and no link."),
    "model-not-chosen": Code("warning", "A component that needs a model has none."),
    "knowledge-base-not-chosen": Code("warning", "A component that needs a knowledge base has none."),
    "literal-secret": Code("warning", "Only in `check`: the file holds a key or a password in a secret field."),
    "missing-code": Code("error", "The node holds no component code."),
    "missing-package": Code("error", "The component imports a package that is not installed."),
    "component-error": Code("error", "The component's code does not compile, or raised while being constructed."),
    "stale-output": Code("warning", "A saved output calls a method that the component's class lacks."),
    "component-noisy": Code("warning", "The component flooded standard output or error. The text was discarded."),
    "component-patched-runtime": Code("warning", "The component changed lfx or another module for its process."),
    "component-left-state": Code("warning", "The component left a variable, a thread or the like in its process."),
    "not-constructed": Code("warning", "The component could not be checked here, and nothing shows that it is broken."),
    "dry-run-failed": Code("warning", "The component failed in the dry run, for a cause that lies in the flow."),
    "result-is-error": Code("warning", "In every run, the component passes on an error in place of its result."),
    "template-key-missing": Code("warning", "A Parser's template names a key that its input never has."),
    "tool-name-invalid": Code("warning", "A tool has a name that model providers refuse."),
    "no-answer": Code("warning", "A run reaches no output component, so its caller gets no answer."),
    "frozen-behind-input": Code("warning", "A frozen component gives every input the answer to the first."),
    "prompt-invalid": Code("warning", "A prompt's template cannot be read, often for JSON in single braces."),
    "prompt-variable-unbound": Code("warning", "A variable in a prompt's template has no field."),
    "prompt-variable-reserved": Code("warning", "A variable in a prompt's template has a name that Langflow reserves."),
    "undefined-name": Code("warning", "The code uses a name that neither it nor lfx defines."),
    "statement-skipped": Code("warning", "The code has a top-level statement that lfx never runs."),
    "wrong-base-class": Code("warning", "The class derives from `CustomComponent`, which lfx no longer runs."),
    "other-class-taken": Code("warning", "The code has several component classes, and lfx runs the wrong one."),
    "input-shadowed": Code("warning", "An input has the name of one of the component's attributes."),
    "input-not-in-code": Code("warning", "An edge leads to a saved field that the code neither has nor reads."),
    "value-refused": Code("warning", "The component's own input refuses the field's value."),
    "value-misread": Code("warning", "lfx takes a field's value for something other than what it says."),
    "file-outside-storage": Code("warning", "A path is no uploaded file's, and access to local files is restricted."),
    "cycle-never-starts": Code("warning", "Each component on a cycle waits for another, so none of them runs."),
    "loop-without-data": Code("warning", "A Loop's input has no link."),
    "loop-not-closed": Code("warning", "No edge leads back to a Loop's `item`."),
    "tool-metadata-stale": Code("warning", "A tool's saved actions do not match its methods, so an agent lacks tools."),
    "run-needs-package": Code("warning", "The chosen model or an output's method needs a package that is missing."),
    "replaced-code-misfits": Code("warning", "The installed code replaced the saved code, and does not fit the node."),
    "variable-missing": Code("warning", "A field is bound to a global variable that the flow's owner lacks."),
    "variable-refused": Code("warning", "A field that is no secret is bound to a variable of the type Credential."),
    "provider-key-missing": Code("warning", "The flow's owner has not set up the chosen model's provider."),
    "file-missing": Code("warning", "An uploaded file is gone, or is neither this flow's nor its owner's."),
    "mcp-server-missing": Code("warning", "The flow's owner has no MCP server of that name."),
    "knowledge-base-missing": Code("warning", "The flow's owner has no such knowledge base or memory base."),
    "connection-missing": Code("warning", "The flow's owner has no such connection, or it is not signed in."),
    "called-flow-missing": Code("warning", "The flow that a component runs is not there."),
    "called-flow-fails": Code("warning", "The flow that a component runs is broken, or will fail."),
    "called-flow-changed": Code("warning", "The flow that a component runs has lost an input or output that is used."),
    "flows-call-in-a-ring": Code("warning", "Flows call each other, and no branch lets a run out."),
    "langflow-lacks-package": Code("warning", "The component needs a module that Langflow lacks."),
    "worker-lacks-package": Code("warning", "The component was not checked: only Langflow has a module that it needs."),
    "not-looked-up": Code("warning", "Langflow could not say just now whether something that the flow needs is there."),
    "component-outdated": Code("note", "The saved code is not the installed one. Its inputs and outputs still fit."),
    "component-update-breaks": Code("note", "The saved code is not the installed one, whose inputs or outputs differ."),
    "component-not-installed": Code("note", "The component's type is gone, or is in a bundle that is not installed."),
    "component-legacy": Code("note", "Langflow marks the component as legacy."),
    "component-timeout": Code("error", "The component, or the whole job, ran out of time.", no_verdict=True),
    "component-crashed": Code("error", "The component ended its process or ran out of memory.", no_verdict=True),
    "temporary-folder-full": Code("error", "The component wrote too many temporary files.", no_verdict=True),
    "attempts-exhausted": Code("error", "Every worker that took the job died.", no_verdict=True),
    "job-cancelled": Code("error", "The job was cancelled before it had ended.", no_verdict=True),
    "internal-error": Code("error", "The worker could not do the job, through no fault of the flow.", no_verdict=True),
}

POLICY_CODES = ("blocked-component", "custom-code-forbidden")
# A rule of `fix` may have a change for these, in a component that is up to date.
MENDABLE_CODES = (
    *("unknown-vertex", "edge-repaired", "invalid-handles", "no-matched-type", "input-type-mismatch"),
    *("component-error", "missing-package", "run-needs-package", "dry-run-failed", "undefined-name"),
    *("prompt-invalid", "value-misread", "custom-code-forbidden"),
)
