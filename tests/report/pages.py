"""A report taken apart without a browser."""

import json
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np

HOSTILE = '</script><script>alert(1)</script><img src=x><b>%{y} &lt; {{ 7*7 }} "<!--'


class Page(HTMLParser):
    """`text` is what a reader sees, and `tags` the elements with their attributes."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._texts, self._inside = [], [], None
        self.feed(html)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._inside = dict(attrs).get("id", tag) if tag in ("script", "style") else None

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "data":
            self.data = json.loads(data)
        elif self._inside is None:
            self._texts.append(data)

    def named(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def unpack(packed):
    tokens, value, shift = [], 0, 0
    for byte in b64decode(packed["text"]):
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            tokens.append(value)
            value = shift = 0
    differences, rest = [], iter(tokens)
    for token in rest:
        differences += [token >> 1 ^ -(token & 1)] if token else [0] * next(rest)
    return np.cumsum(differences) * packed["step"]
