"""The Review tab's list of procedures."""

from typing import Any

from fastapi import APIRouter

from streamer import WorkItem

from ..views import view
from ..visitors import Visitor

router = APIRouter(prefix="/worklist")


def _in_order(visitor: Visitor) -> list[WorkItem]:
    """Those that need this reader first, and then the newest. Blind, the order tells nothing of names or dates."""
    items = visitor.items()
    if visitor.app.config.blind:
        items.sort(key=lambda item: item.id)
    else:
        items.sort(key=lambda item: item.report.started if item.report else "", reverse=True)
    return sorted(items, key=lambda item: item.rank(visitor.reader))


def _status(item: WorkItem, reader: str, blind: bool) -> str:
    if not item.report:
        return "Can't be opened"
    if item.status == "unread":
        return "Needs a reader" if item.report.needs_reader and not blind else "Unread"
    if item.status == "disputed":
        return "Needs a third reader"
    if blind:
        return "Needs a second reader" if item.needs(reader) else "Read"
    if item.status == "read":
        return "Read by you" if item.review_by(reader) else "Read once"
    return item.status.capitalize()


@router.get("")
def worklist(visitor: Visitor, search: str = "", limit: int = 100, unsaved: str = "") -> dict[str, Any]:
    """The procedures in `unsaved`, a list of ids, are never cut off by the limit."""
    items, rows, wanted = _in_order(visitor), [], search.casefold().split()
    for item in items:
        blind = visitor.is_blind_to(item)
        title, status = visitor.title(item), _status(item, visitor.reader, blind)
        if all(word in f"{title} {status}".casefold() for word in wanted):
            rows.append({"id": item.id, "title": title, "status": status, "item": None if blind else item})
    shown = [row for place, row in enumerate(rows) if place < limit or str(row["id"]) in unsaved]
    waiting = sum(item.needs(visitor.reader) for item in items)
    return {
        "html": view("worklist", rows=shown, total=len(items), waiting=waiting, more=len(rows) - len(shown)),
        "next": [item.id for item in items if item.needs(visitor.reader)][:2],
    }
