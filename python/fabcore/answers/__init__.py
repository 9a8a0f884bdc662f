"""The one shape of every answer, and its renderers. It knows nothing of Fabric's rules."""

from fabcore.answers.answer import Answer
from fabcore.answers.html import html_of
from fabcore.answers.tables import Grid, Scope, Table, grid_of
from fabcore.answers.text import printable
