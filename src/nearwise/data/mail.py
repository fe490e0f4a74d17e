"""In mail and tickets, what the writer wrote: no quoted replies, signatures or disclaimers."""

import re
from functools import lru_cache

from nearwise.types import Array

_MOST_LETTERS = 5000  # the newest reply stands first, and the parser's time grows faster than the text
_LEAST_WORDS = 4  # more than a greeting or an "FYI"
_FORWARD = re.compile(r"(?i)forwarded|weitergeleitet|transféré|reenviado")  # in the line above such a message
_SAMPLE, _LEAST_SHARE = 100, 0.1  # a column is mail if this share of so many cells has something to take out


@lru_cache(2**12)
def own_words(text: str) -> str:
    """The newest message. Where that says next to nothing, or only forwards another, the next ones follow."""
    if "\n" not in text:
        return text
    from mailparser_reply import EmailMessage
    from mailparser_reply.constants import MAIL_LANGUAGES

    message = EmailMessage(text[:_MOST_LETTERS], list(MAIL_LANGUAGES), keep_hyphen_lists=True).read()
    lines: list[str] = []
    for reply in message.replies:
        lines += [line for line in reply.body.splitlines() if line and not line.startswith(">")]
        if sum(len(line.split()) for line in lines) >= _LEAST_WORDS and not _FORWARD.search(lines[-1]):
            return "\n".join(lines)
    return text


def is_mail(texts: Array) -> bool:
    some = [text[:_MOST_LETTERS] for text in texts[:: len(texts) // _SAMPLE + 1]]
    return sum(len(own_words(text).split()) < len(text.split()) for text in some) > _LEAST_SHARE * len(some)
