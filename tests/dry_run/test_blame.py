"""A failure is the flow's only if no other input and no real world would avoid it."""

import pytest

from tests.dry_run.flows import chat, custom, not_reached, parser, row, split, structured, warnings
from tests.inspections.proof import run
from tests.support.builder import field

FAULTY = {
    "attribute": ("return Message(text=self.txet)", "self.txet"),
    "attribute of an input": ("return Message(text=self.text.text)", "`str` for `text`"),
    "attribute of a module": ("return Message(text=json.parse(self.text))", "json.parse"),
    "arguments": ("return Message(text=self.text.upper(1))", "wrong arguments"),
    "moved import": ("from json import parse", "cannot import name"),
    "slice": ("return Message(text=self.text[:'5'])", "slice indices"),
    "sum": ("return Message(text=self.text + len(self.text))", "another type"),
    "bytes": ("return Message(text=hmac.new('key', self.text.encode(), 'sha1').hexdigest())", "bytes"),
    "not JSON": ("return Message(text=json.dumps([self.text, datetime.date.today()]))", "serializable"),
    "pattern": ("return Message(text=re.sub('(a', '', self.text))", "regular expression"),
    "braces": ("""return Message(text='{"a": "{text}"}'.format(text=self.text))""", "braces"),
    "removed method": ("pandas.DataFrame().append({'a': self.text})", "append"),
    "prompt": (
        """
        from langchain_core.prompts import ChatPromptTemplate
        ChatPromptTemplate.from_template('Answer {ask} as {"a": 1}').invoke({"ask": self.text})
        """,
        "template",
    ),
    "wrapped": (
        """
        try:
            return Message(text=self.text.trim())
        except Exception as error:
            raise ValueError("It went wrong.") from error
        """,
        "trim",
    ),
}
HEALTHY = {
    "parses": "return Message(text=json.loads(self.text)['name'])",
    "number": "return Message(text=str(int(self.text) + 1))",
    "no match": r"return Message(text=re.search(r'\d+', self.text).group())",
    "splits": "name, city, year = self.text.split(';')",
    "guards": "if '@' not in self.text:\n    raise TypeError('An address, please.')",
    "none": "return Message(text={'a': 'b'}.get(self.text) + '!')",
    "falls back": "try:\n    got = json.loads(self.text)\nexcept ValueError:\n    got = self.text\nreturn got['a']",
    "input as pattern": "re.compile(self.text + ')')",
    "table": "import io\nreturn pandas.read_csv(io.StringIO(self.text)).price.sum()",
    "picks": "return random.sample(self.text.splitlines(), 3)",
    "variable": "return Message(text=os.getenv('SERVICE_URL').rstrip('/'))",
    "variable as JSON": "return json.loads(os.environ.get('ROUTES', '{}'))['main']",
    "file": "return Message(text=open('/etc/acme/rules.txt').read())",
    "hides a refusal": "try:\n    httpx.get('https://a.example')\nexcept BaseException:\n    raise ValueError('Down')",
    "swallows a refusal": "try:\n    return httpx.get('https://a.example')\nexcept BaseException:\n    return None",
    "sets later": "httpx.get('https://a.example')\nself.seen = 1\nreturn Message(text=str(self.seen))",
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_of_the_code_stops_the_run_as_in_lfx(dry, name):
    body, cause = FAULTY[name]
    saved = chat(custom(body))
    outcome = dry(saved)
    assert warnings(outcome) == [("dry-run-failed", "Mine-1", True)]
    (found,) = outcome.diagnostics
    assert cause in found.message
    assert found.line
    assert found.hint
    assert not outcome.runnable
    assert run(saved).error


@pytest.mark.parametrize("name", HEALTHY)
def test_what_a_stand_in_may_have_caused_is_not_told(dry, name):
    outcome = dry(chat(custom(HEALTHY[name]), custom("return Message(text=self.text.upper())", "Next-1")))
    assert warnings(outcome) == []
    assert list(not_reached(outcome)) == ["Mine-1"]
    assert (outcome.dry_run.ran, outcome.dry_run.vertices) == (3, 4)


def test_a_setting_that_the_component_refuses(dry):
    body = "if self.mode != 'loud':\n    raise ValueError('Mode must be loud')\nreturn Message(text=self.text)"

    def with_mode(mode):
        return dry(chat(custom(body, inputs="MessageTextInput(name='mode')", fields={"mode": field(mode)})))

    assert warnings(with_mode("loud")) == []
    assert warnings(outcome := with_mode("soft")) == [("dry-run-failed", "Mine-1", True)]
    assert "Mode must be loud" in outcome.diagnostics[0].message


def test_a_fault_that_only_some_inputs_reach_leaves_the_flow_runnable(dry):
    outcome = dry(chat(custom("if len(self.text) > 3:\n    return self.txet\nreturn Message(text='')")))
    assert (warnings(outcome), outcome.runnable) == ([("dry-run-failed", "Mine-1", False)], True)


def test_an_attribute_that_is_read_after_a_connection(dry):
    outcome = dry(chat(custom("reply = httpx.get('https://a.example')\nreturn Message(text=reply.text[: self.limit])")))
    assert warnings(outcome) == [("dry-run-failed", "Mine-1", True)]
    assert "self.limit" in outcome.diagnostics[0].message


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        (lambda: [split(), parser("{text}")], []),
        (lambda: [split(), parser("{content}")], [("dry-run-failed", "Parser-1", True)]),
        (lambda: [split(), parser('{"part": "{text}"}')], [("dry-run-failed", "Parser-1", True)]),
        (lambda: [structured("dataframe_output"), parser("{city}")], []),
        (lambda: [structured("dataframe_output"), parser("{town}")], [("dry-run-failed", "Parser-1", True)]),
        (lambda: [structured("structured_output"), parser("{town}")], [("template-key-missing", "Parser-1", False)]),
    ],
)
def test_a_template_is_held_to_the_columns_before_it(dry, steps, found):
    assert warnings(dry(row(*steps()))) == found


def test_a_fault_that_an_inspection_knows_is_told_once(dry):
    assert warnings(dry(chat(custom("return Mesage(text=self.text)")))) == [("undefined-name", "Mine-1", True)]
