"""What MkDocs needs to show these pages and docstrings as they are written."""

import doctest
import html
import re
from pathlib import Path

from griffe import Extension
from mkdocs.structure.files import File

import chasles

ROOT = Path(__file__).parents[1]
# A link from a page to a file of the repository outside docs/.
OUTSIDE = re.compile(r"\]\(\.\./([\w./-]+\.(?:py|toml|tum))\)")
API_ENTRY = re.compile(r"^::: ([\w.]+)$", re.MULTILINE)
SESSION = re.compile(r'<div class="language-(pycon|console) highlight">(?=(.*?)</div>)', re.DOTALL)
TABLE = re.compile(r"<table>.*?</table>", re.DOTALL)
CODE = re.compile(r"(?<=<code>)[^<]+(?=</code>)")


def on_files(files, config):
    """Publish the files that pages link to, as text."""
    linked = {
        path
        for page in files.documentation_pages()
        for path in OUTSIDE.findall(page.content_string)
    }
    for path in linked:
        files.append(File.generated(config, f"{path}.txt", content=(ROOT / path).read_bytes()))


def on_page_markdown(markdown, **_):
    return API_ENTRY.sub(_with_public_name, OUTSIDE.sub(r"](\1.txt)", markdown))


def _with_public_name(entry):
    """Head an entry of the API with the name that a program writes, such as ch.imu.orientation."""
    _, *modules, name = entry[1].split(".")
    if name in chasles.__all__:
        heading = f"ch.{name}"
    elif modules in (["imu"], ["kinematics"], ["nn"], ["plot"]):
        heading = f"ch.{modules[0]}.{name}"
    else:
        heading = entry[1] if modules == ["io"] else name
    return f"{entry[0]}\n    options:\n      heading: {heading}"


def on_page_content(content, **_):
    content = SESSION.sub(_with_text_to_copy, content)
    return TABLE.sub(lambda table: CODE.sub(_in_whole_words, table[0]), content)


def _with_text_to_copy(session):
    """Give the copy button what the reader would type, without prompts or output."""
    text = html.unescape(re.sub(r"<[^>]+>", "", session[2]))
    if session[1] == "pycon":
        typed = "".join(example.source for example in doctest.DocTestParser().get_examples(text))
    else:
        typed = "".join(re.findall(r"(?m)^\$ (.*\n)", text))
    return f'{session[0][:-1]} data-copy="{html.escape(typed)}">'


def _in_whole_words(code):
    """Let code in a table wrap at its spaces only. No style stops a break after a hyphen alone."""
    return re.sub(r"\S+", r'<span class="word">\g<0></span>', code[0])


class Docstrings(Extension):
    def on_class_members(self, *, cls, **_):
        """Hide the groups' constructor, which only says to use a named one."""
        if cls.name == "Batch":
            cls.del_member("__init__")

    def on_instance(self, *, obj, **_):
        """Mark examples as code, which Markdown would take for quotations."""
        if obj.docstring:
            text = obj.docstring.value
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text)
