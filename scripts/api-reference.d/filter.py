"""Usage: filter.py HEADER

Doxygen's input filter: prints a public header with its plain comments as documentation.

A comment and the declarations below it, up to a blank line, become a member group, so the comment
is shown once, above them all. A macro with options is shown as the function that it stands for,
with its options and their defaults. Names that end in _ are expanded or left out.
"""

import html
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, groupby
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = "\n".join(path.read_text() for path in sorted(INCLUDE.rglob("*.h")))

COMMENT = r"/\*(?:(?!\*/).)*\*/"
# A blank line, a comment, a directive, or a declaration and any comment that follows on its line.
ITEM = re.compile(
    rf" *(?:\n|(?P<comment>{COMMENT})\n|(?P<directive>#(?:\\\n|[^\n])*)\n"
    rf"|(?P<code>(?:\{{[^{{}}]*\}}|[^;{{])+;)(?: *(?P<note>{COMMENT}))?\n)",
    re.DOTALL,
)
OPTIONS_CALL = re.compile(
    r"#define (\w+)\(\.\.\.\)[\s\\]*REEL_CALL\d_\((\w+),[\s\\]*(\w+),[\s\\]*(\w+)"
)
# A macro that passes its arguments on as a list, or makes a struct of them.
LIST_CALL = re.compile(r"#define (reel_\w+)\((.*?)\).*?\b(reel_\w+)", re.DOTALL)
ENUM = re.compile(r"(?:typedef )?enum (\w*) ?\{(.*)\}", re.DOTALL)
STRUCT = re.compile(r"typedef struct (\w+) \{\n(.*?)\} \1;", re.DOTALL)

# The internal macros, each with the comment above it and its text.
MACROS = {
    name: (comment, re.sub(r" *\\\n", "\n", text).strip())
    for comment, name, text in re.findall(
        rf"^(?:({COMMENT})\n)?#define (\w+_)\b(?:\(\))?((?:\\\n|[^\n])*)",
        HEADERS,
        re.DOTALL | re.MULTILINE,
    )
}
STRUCTS = dict(STRUCT.findall(HEADERS))
STRUCTS |= {
    alias: STRUCTS[name]
    for name, alias in re.findall(r"typedef (\w+) (\w+);", HEADERS)
    if name in STRUCTS
}
# What a comment's words link to: the functions, and the macros that look like functions.
CALLS = {*re.findall(r"(?:REEL_API[^;(]*?|#define )\b(reel_\w+)\(", HEADERS)}

# Doxygen merges groups of one title, puts those with a macro first, and cannot link to a member
# that has no text. So each group gets a number and a macro, and each member some text, all of which
# style.css hides.
NUMBERS = count()
BLANK = '<span class="blank">.</span>'


@dataclass
class Group:
    comment: str = ""
    members: list[tuple[str, str]] = field(default_factory=list)  # each one's code and its note


def groups_of(text: str) -> Iterator[Group]:
    group, place = Group(), 0
    while place < len(text):
        item = ITEM.match(text, place)
        if not item:
            sys.exit(f"filter.py cannot read: {text[place : place + 80]!r}")
        place = item.end()
        if item["code"]:
            group.members.append((item["code"], item["note"] or ""))
        elif item["directive"]:
            code, mark, note = item["directive"].partition(" /*")
            group.members.append((code, mark.strip() + note))
        else:
            yield group
            group = Group(item["comment"] or "")
    yield group


def escaped(text: str) -> str:
    text = html.escape(text, quote=False).replace('"', "&quot;")
    return re.sub(r"([\\@#%$]|::|--+)", r"\\\1", text)


def link(word: re.Match[str]) -> str:
    return f"#{word[0]}" if word[0] in CALLS else word[0]


def prose(comment: str) -> str:
    """A comment in Doxygen's markup. Indented lines, examples or tables, stay as they are."""
    lines = [re.sub(r"^ *\*(?: |$)", "", line) for line in comment[2:-2].strip().split("\n")]
    parts = []
    for indented, run in groupby(lines, lambda line: line.startswith(" ")):
        text = "\n".join(run)
        if indented:
            parts.append(f"\\verbatim\n{textwrap.dedent(text)}\n\\endverbatim")
        else:
            text = re.sub(r"`([^`]*)`", r"<tt>\1</tt>", escaped(text))
            parts.append(re.sub(r"\breel_\w+\b(?![(.]\w|\()", link, text))
    return "\n".join(parts)


def fields_of(body: str) -> Iterator[Group]:
    def expansion(use: re.Match[str]) -> str:
        comment, text = MACROS[use[1]]
        # The macro's last field lacks its semicolon.
        text = re.sub(r"( */\*[^\n]*)?\Z", r";\1", text, count=1)
        return "\n".join(["", use[2] or comment, text, ""])

    body = re.sub(r"(\w+_FIELDS_); *(/\*.*)?", expansion, body)
    body = re.sub(r" *\w+ (struct_size|reserved_\[\d+\]);\n", "", body)
    return groups_of(body)


def field_names(code: str) -> list[str]:
    return re.findall(r"\(\*(\w+)\)", code) or re.findall(r"(\w+)(?:\[.*?\])?[,;]", code)


def options(struct: str, defaults_macro: str) -> str:
    text = MACROS[defaults_macro][1]
    while inner := re.search(r"(\w+_)\(\)", text):
        text = text.replace(inner[0], MACROS[inner[1]][1])
    defaults = dict(re.findall(r"\.(\w+) = (.+?),(?=\s*(?:\.|$))", text))
    names = [
        name
        for group in fields_of(STRUCTS[struct])
        for code, _ in group.members
        for name in field_names(code)
    ]
    if unknown := defaults.keys() - names:
        sys.exit(f"filter.py finds no {unknown} in {struct}")
    shown = [f".{name} = {defaults[name]}" if name in defaults else f".{name}" for name in names]
    listing = ", ".join(f"<tt>{option.replace(' ', '&nbsp;')}</tt>" for option in shown)
    return f"#{struct}: {listing}"


def declaration(code: str, brief: str) -> str:
    return f"/** \\brief {brief or BLANK} */\n{code}"


def member(code: str, note: str) -> str:
    if call := OPTIONS_CALL.match(code):
        name, function, struct, defaults = call.groups()
        head = re.search(
            rf"REEL_API([^;(]*?)\b{function}\(([^;]*?)const {struct} \*\w+\);", HEADERS
        )
        if not head:
            sys.exit(f"filter.py finds no {function}")
        return declaration(f"{head[1]} {name}({head[2]} options...);", options(struct, defaults))
    if call := LIST_CALL.match(code):
        name, parameters, function = call.groups()
        head = re.search(rf"REEL_API([^;(]*?)\b{function}\(", HEADERS)
        return declaration(f"{head[1] if head else function} {name}({parameters});", prose(note))
    if values := ENUM.match(code):
        return enum(values[1], values[2], note)
    code = re.sub(r"REEL_API | *REEL_PRINTF\(\d, \d\)", "", code)
    code = re.sub(r"REEL_HANDLE\((\w+)\);", r"typedef handle \1;", code)
    code = re.sub(r"^(#define \w+\(.*?\)).*", r"\1", code, flags=re.DOTALL)
    return declaration(code, prose(note))


def member_group(text: str, members: list[str]) -> str:
    head = f"/** \\name {next(NUMBERS)}\n{text}\n*/"
    return "\n".join([head, "/** @{ */", *members, "/** @} */"])


def file_group(text: str, members: list[str]) -> str:
    return member_group(text, [f"#define ORDER_{next(NUMBERS)}", *members])


def enum(name: str, body: str, note: str) -> str:
    found = re.findall(rf"({COMMENT})?\s*(\w+(?: = [-\w]+)?),? *({COMMENT})?", body, re.DOTALL)
    values = [(value, above or beside) for above, value, beside in found]
    if not name:
        return "\n".join(declaration(f"constant {v};", prose(own or note)) for v, own in values)
    lines = [declaration(f"{value},", prose(own)) for value, own in values]
    return declaration("\n".join([f"enum {name} {{", *lines, "};"]), prose(note))


def one_by_one(code: str, note: str) -> list[str]:
    """The fields of `double a, b;`, with their note below the last."""
    first, *others = [code] if "(" in code else code.replace(",", ";,").split(",")
    base = re.sub(r"[\s*]*\w+(\[.*\])?;", "", first)
    *leading, last = [first, *(base + other for other in others)]
    return [*(declaration(each, "") for each in leading), declaration(last, prose(note))]


def struct_page(name: str, comment: str) -> str:
    parts = [declaration(f"struct {name} {{", prose(comment))]
    for group in fields_of(STRUCTS[name]):
        if group.members:
            members = [each for code, note in group.members for each in one_by_one(code, note)]
            parts.append(member_group(prose(group.comment), members))
    return "\n".join([*parts, "};"])


def page(header: str) -> str:
    included = re.findall(r"#include <(reel/.*)>", header)
    behind_macros = {call[2] for call in OPTIONS_CALL.finditer(header)}
    # What is there for the compiler alone.
    header = re.sub(r"#ifdef __cplusplus.*?#endif\n", "", header, flags=re.DOTALL)
    header = re.sub(
        r"^(#(ifndef|include|endif|define (\w+_H|REEL_API|REEL_PRINTF)\b).*"
        r"|REEL_\w+_DECLS|/\* clang-format.*|struct \w+;)\n",
        "",
        header.replace("*/\n#ifndef", "*/\n\n#ifndef"),
        flags=re.MULTILINE,
    )
    first, *groups = (group for group in groups_of(header) if group != Group())

    parts, foreign, waiting = [], [], []
    for group in groups:
        members = []
        for code, note in group.members:
            function = re.search(r"REEL_API[^(]*?(\w+)\(", code)
            if struct := STRUCT.match(code):
                parts.append(struct_page(struct[1], group.comment))
            elif function and (function[1] in behind_macros or function[1].endswith("_defaults")):
                foreign.append(member(code, note))
            elif not re.match(r"#define \w+_\b", code):
                members.append(member(code, note))
        # A comment that stands alone, or explains options, goes above the next group.
        about = group.members[0][0] if group.members else ""
        if members or not about or re.match(r"#define \w+_(DEFAULTS|OPTIONS)_\b", about):
            waiting.append(prose(group.comment))
        if members:
            parts.append(file_group("\n\n".join(waiting), members))
            waiting = []
    if foreign:
        parts.append(file_group("<h2>Behind the macros, for C++ and other languages</h2>", foreign))

    brief, *details = re.split(r"(?<=\.)\s", prose(first.comment), maxsplit=1)
    if not groups:  # it only gathers others
        rows = [f"<tr><td>{path}<td>\\copybrief {path}" for path in included]
        details += ['<table class="doxtable">', *rows, "</table>"]
    return "\n".join([f"/** \\file\n\\brief {brief}\n", *details, "", *waiting, "*/", *parts, ""])


if __name__ == "__main__":
    sys.stdout.write(page(Path(sys.argv[1]).read_text()))
