"""Python 2's strings, names and numbers that today's Python, and fissix, would refuse or misread."""

import io
import re
import tokenize

from caffe_lite.scripts.python2.strings import RAW_BYTE, as_bytes, as_literal

NAME_MARK = "_python2_name"  # ends a name that is a keyword now, while the file is parsed

_NEW_KEYWORDS = "async", "await"
_QUOTED = "|".join(
    [
        *(rf"{quote * 3}(?:\\.|[^\\])*?{quote * 3}" for quote in "'\""),
        *(rf"{quote}(?:\\.|[^\\\n{quote}])*{quote}" for quote in "'\""),
    ]
)
_TOKEN = re.compile(rf"(?P<comment>#[^\n]*)|(?P<prefix>[uUbB]?[rR]?)(?P<quoted>{_QUOTED})|\w+", re.DOTALL)
_ESCAPE = re.compile(r"(?P<bytes>(?:\\x[0-9a-fA-F]{2}|\\[0-3]?[0-7]{1,2})+)|\\(?P<letter>.)", re.DOTALL)
_LONG_OCTAL = re.compile(r"0[0-7]+[lL]")


def decoded(source: bytes) -> str:
    """Python 2 did not check that a file which calls itself UTF-8 is. May raise SyntaxError."""
    declaration = io.BytesIO(source.decode("utf-8", "ignore").encode())
    encoding, _ = tokenize.detect_encoding(declaration.readline)
    return io.TextIOWrapper(io.BytesIO(source), encoding, "surrogateescape").read()


def respelled(text: str) -> str:
    """The same program on the same lines."""
    strings_are_unicode = bool(re.search(r"^from\s+__future__\s+import\s[\s\w,(\\]*unicode_literals", text, re.M))
    has_coroutines = bool(re.search(r"\basync\s+def\b", text))

    def respell(token: re.Match[str]) -> str:
        if token["comment"]:
            return RAW_BYTE.sub("?", token[0])
        if token["quoted"]:
            return _string(token["prefix"], token["quoted"], strings_are_unicode)
        if token[0] in _NEW_KEYWORDS and not has_coroutines:
            return token[0] + NAME_MARK
        return token[0][:-1] if _LONG_OCTAL.fullmatch(token[0]) else token[0]

    return _TOKEN.sub(respell, text)


def _string(prefix: str, quoted: str, strings_are_unicode: bool) -> str:
    kind = prefix.lower()
    if "r" in kind:
        if quoted.isascii() or not ("b" in kind or RAW_BYTE.search(quoted)):
            return prefix.lstrip("uU") + quoted
        kind, quoted = kind.removesuffix("r"), quoted.replace("\\", "\\\\")  # what follows needs escapes
    if kind == "b":
        return kind + as_bytes(quoted).decode("ascii", "backslashreplace")
    if not kind and not strings_are_unicode:
        quoted = _ESCAPE.sub(_escape_in_str, quoted)
    return kind + quoted.encode("utf-8", "backslashreplace").decode()


def _escape_in_str(escape: re.Match[str]) -> str:
    r"""In a `str` \N and \u were no escapes, and \xc8 was a byte, not a letter."""
    if escape["letter"]:
        return "\\" + escape[0] if escape["letter"] in "NuU" else escape[0]
    data = escape[0].encode().decode("unicode_escape").encode("latin-1")
    if data.isascii():
        return escape[0]
    return "".join(f"\\U{ord(character):08x}" for character in as_literal(data))
