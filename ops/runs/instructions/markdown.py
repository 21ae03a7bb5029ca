"""Finds the comments and the `@path` imports in a Markdown file, outside its code."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

_BLOCKS = MarkdownIt("commonmark").disable("inline")
# These rules would hide text between XML tags, split `__init__.py`, and turn `\@` into `@`.
_PROSE = MarkdownIt("commonmark").disable(["html_block", "emphasis", "text_join"])
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)[*_(]*@((?:\\ |[^\s\0#`\u3001\u3002\uff0c])+)")


def without_comments(text: str) -> str:
    """Remove block-level HTML comments, which are notes for the file's maintainers."""
    lines = text.split("\n")
    for token in reversed(_BLOCKS.parse(text)):
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            block = slice(*token.map)
            rest = _COMMENT.sub("", "\n".join(lines[block]))
            lines[block] = [rest] if rest.strip() else []
    return "\n".join(lines)


def imports(text: str) -> list[str]:
    """The paths after `@`. Punctuation that follows one is included, as a name may end in it."""
    blocks = (token.children or () for token in _PROSE.parse(text))
    prose = "\n".join("".join(map(_as_prose, block)) for block in blocks)
    return list(dict.fromkeys(re.sub(r"\\([ _])", r"\1", each) for each in _IMPORT.findall(prose)))


def _as_prose(token: Token) -> str:
    if token.type == "text":
        return token.content
    return token.markup if token.type in ("text_special", "code_inline") else " "
