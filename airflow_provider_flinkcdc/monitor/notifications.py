"""Tells each recipient of an alert's start and of its end, in order, and at least once."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.model.results import Alert

Recipients = Mapping[str, Callable[[Alert], object]]


def tell(log: WatchLog, recipients: Recipients) -> dict[str, Exception]:
    """Returns why some could not be told. The next call takes up their news where it broke off."""
    failures: dict[str, Exception] = {}
    for record in log.alerts():
        alert, delivery = record.alert, record.delivery
        if delivery.is_closed:
            continue
        news = [alert.but(state="firing", cleared_at=None), *([alert] if alert.state == "cleared" else [])]
        for item in news:
            for name, recipient in recipients.items():
                told = delivery.firing if item.state == "firing" else delivery.cleared
                if name in told or name in failures:
                    continue
                try:
                    recipient(item)
                except Exception as error:
                    failures[name] = error
                else:
                    told = (*told, name)
                    delivery = delivery.but(firing=told) if item.state == "firing" else delivery.but(cleared=told)
                    log.note_delivery(record.id, delivery)
        if alert.state == "cleared" and recipients.keys() <= set(delivery.cleared):
            log.note_delivery(record.id, delivery.but(is_closed=True))
    return failures
