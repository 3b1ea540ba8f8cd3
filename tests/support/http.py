"""A worker's HTTP endpoints seen from outside."""

from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka import HOST


def get(port: int, path: str) -> tuple[int | None, str]:
    """Return the status and the body. The status is None if nothing listens."""
    with closing(HTTPConnection(HOST, port, timeout=10)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
        except ConnectionError:
            return None, ""
        return response.status, response.read().decode()


def scrape(port: int) -> dict[str, float]:
    """Return each sample name's sum over its labels, and each stage's samples as `name/stage` too."""
    totals: dict[str, float] = {}
    for family in text_string_to_metric_families(get(port, "/metrics")[1]):
        for name, labels, value, *_ in family.samples:
            totals[name] = totals.get(name, 0) + value
            if "stage" in labels:
                totals[f"{name}/{labels['stage']}"] = value
    return totals
