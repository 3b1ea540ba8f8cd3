"""What can be checked of deploy/ and of the operations page without a container engine."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from panewise.worker.metrics import Metrics
from tests.support.workers import PANEWISE

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
PAGE = (ROOT / "docs/operations.md").read_text()


def run(program, *arguments):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def metric_table():
    metrics = Metrics()
    for gauge in (metrics.lag, metrics.tree_nodes, metrics.window_transactions):
        gauge.labels("topic", 0)
    lines = ["| Metric | Type | Labels | Meaning |", "|---|---|---|---|"]
    for family in metrics.registry.collect():
        if family.name.startswith("panewise_"):
            name = family.name + "_total" * (family.type == "counter")
            labels = ", ".join(label for label in family.samples[0].labels if label != "le")
            lines.append(f"| `{name}` | {family.type} | {labels} | {family.documentation} |")
    return "\n".join(lines)


def test_the_page_lists_the_metrics_as_they_are_defined():
    assert f"\n\n{metric_table()}\n\n" in PAGE, f"put this in docs/operations.md:\n{metric_table()}"


def test_the_page_says_what_each_alert_calls_for():
    (group,) = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    assert re.findall(r"^\| `(Panewise\w+)` \|", PAGE, re.MULTILINE) == [rule["alert"] for rule in group["rules"]]


def test_each_alert_fires_when_it_should():
    assert "SUCCESS" in run("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", "tests/alerts.test.yml")


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in run("promtool", "check", "rules", tmp_path / "rules.yml")


def test_compose_is_valid_and_publishes_on_loopback_only():
    config = run("docker-compose", "-f", "deploy/compose.yaml", "--profile", "monitoring", "config", "--format", "json")
    services = json.loads(config)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", [])] == ["127.0.0.1"] * 3
    mounted = [each["source"] for service in services for each in service.get("volumes", []) if each["type"] == "bind"]
    assert mounted and all(Path(source).exists() for source in mounted)


@pytest.mark.parametrize("name", ["deployment", "disruption-budget"])
def test_a_manifest_fits_its_schema(name):
    manifest = yaml.safe_load((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)


def test_every_variable_and_flag_that_deploy_sets_exists():
    helps = "".join(run(*PANEWISE, command, "--help") for command in ("worker", "replay", "generate"))
    compose = (DEPLOY / "compose.yaml").read_text()
    variables = re.findall(r"PANEWISE_(?!X_)(\w+)", compose + (DEPLOY / "kubernetes/kustomization.yaml").read_text())
    used = {f"--{name.lower().replace('_', '-')}" for name in variables}
    used |= set(re.findall(r"--[\w-]+", yaml.safe_load(compose)["services"]["replay"]["command"][0]))
    assert len(used) > 10 and used <= set(re.findall(r"--[\w-]+", helps))
