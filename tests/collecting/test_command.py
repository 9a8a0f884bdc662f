"""`fabcore collect` against a Power BI on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from email.utils import format_datetime
from pathlib import Path

import polars as pl
import pytest
from azure import identity

import fabcore
from fabcore.collecting import run as running
from tests.collecting import stand_in as app
from tests.collecting.folders import assert_holds_once, snapshot, stored
from tests.collecting.power_bi import (
    TOKEN,
    WORKSPACE,
    Credential,
    PowerBI,
    install_fake_az,
    query_error,
)
from tests.collecting.stand_in import CAPACITY, DAY, DETAIL, HOUR, NOW, OTHER_CAPACITY, SERIES
from tests.collecting.tenant import collected  # noqa: F401

OUTAGE = query_error("Error obtaining data location.")
ONE_DAY = ("--days", 1, "--capacity", "Production")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "history"


@pytest.fixture
def unsigned(cli, power_bi, folder, monkeypatch):
    """Run the command. Whatever happens, it only reads, and shows and stores no token."""
    for name in [name for name in os.environ if name.startswith("AZURE_")]:
        monkeypatch.delenv(name)

    def run(*options):
        ran = cli("collect", folder, "--api-url", power_bi.url, *options)
        assert TOKEN not in ran.stdout + ran.stderr
        assert not any(TOKEN.encode() in file.read_bytes() for file in folder.rglob("*.*"))
        assert all(
            how == "GET" or to.endswith("/executeQueries") for how, to, _ in power_bi.requests
        )
        return ran

    return run


@pytest.fixture
def run(unsigned, monkeypatch):
    monkeypatch.setattr(running, "credential_for", lambda *_: Credential())
    return unsigned


def assert_fails(ran, *words):
    assert ran.exit_code == 2
    error = ran.stderr.partition("Error: ")[2]
    assert all(word in error for word in words), ran.stderr


def assert_whole(ran, model, folder):
    assert ran.exit_code == 0, ran.stderr
    since = pl.col("OperationStartTime") >= NOW - 30 * HOUR
    assert_holds_once(folder, model.held(DETAIL).filter(since))


def test_a_lifelike_tenant_replays_with_no_option(collected):  # noqa: F811
    telemetry = fabcore.read(collected)
    summary = fabcore.replay(telemetry).summary
    assert dict(summary.select("capacity", "sku").rows()) == {"Production": "F64", "Sandbox": "F8"}
    facts = telemetry.facts.group_by("capacity").agg(pl.col("region", "model_gb").max())
    assert sorted(facts.rows()) == [("Production", "East US", 8), ("Sandbox", "West Europe", 1.5)]
    assert fabcore.verify(telemetry, telemetry).passed


def test_it_copies_every_capacity_with_its_facts(run, model, power_bi, folder):
    model.utc_offset, power_bi.parameters["UTC_offset"] = 5.5 * HOUR, "5.5"
    autoscale = {"Auto scale capacity units": 8, "Base capacity units": 64, "SKU": pl.lit("P1")}
    model.tables[SERIES] = model.tables[SERIES].with_columns(**autoscale)
    ran = run("--days", 1)
    assert ran.exit_code == 0
    assert ran.stdout.startswith("Copied 2 capacities")
    assert "Notes" not in ran.stdout
    assert "Sandbox (2 of 2): operations 2026-03-31: 9 rows" in ran.stderr
    telemetry = fabcore.read(folder)
    assert set(telemetry.series["base_cu"]) == {72}
    assert telemetry.series["timepoint"].max() == NOW
    facts = telemetry.facts["capacity", "region", "workspace", "item", "model_gb"]
    assert set(facts.filter(capacity="Production").rows()) == {
        ("Production", "East US", None, None, None),
        ("Production", None, "Comptabilité", "Ledger", 2.5),
        ("Production", None, None, "gone", 0.5),
    }


def test_json_is_all_that_stdout_holds(run, folder, golden_json):
    printed = run(*ONE_DAY, "--json").stdout
    golden_json("collect", printed.replace(json.dumps(str(folder))[1:-1], "history"))


@pytest.mark.parametrize("capacities", [["Production"], ["Gone"], ["Production", "Gone"]])
def test_the_answer_renders_with_and_without_failures(power_bi, folder, rendered, capacities):
    run = fabcore.collect_tenant(
        folder, capacities=capacities, days=1, credential=Credential(), api_url=power_bi.url
    )
    text = rendered(run)
    assert ("Production" in text) == ("Production" in capacities)
    assert ("fabcore plan" in text) == ("Gone" not in capacities)


def test_a_stopped_run_resumes_without_fetching_closed_days(run, model, power_bi, folder):
    stop = (403, {"error": {"code": "TokenExpired"}}, {})
    power_bi.intercept = lambda path, dax: len(model.calls) == 55 and stop
    assert run("--capacity", "Production").exit_code == 2
    power_bi.intercept = lambda path, dax: None
    assert run("--capacity", "Production").exit_code == 0
    days_asked = [dax for _, dax in model.calls if f"FILTER('{DETAIL}'" in dax]
    assert len(days_asked) == len(set(days_asked)) == 31
    assert sum(f"FILTER('{SERIES}'" in dax for _, dax in model.calls[55:]) == 4
    assert_holds_once(folder, model.held(DETAIL))


@pytest.mark.parametrize("name", ["earlier_folder", "earlier_folder_2"])
def test_a_folder_of_an_earlier_version_opens_and_resumes(run, model, folder, name):
    shutil.copytree(Path(__file__).with_name(name), folder)
    before = fabcore.read(folder)
    assert (before.operations.height, before.series.height) == (33, 91)
    assert before.operations["cu_seconds"].sum() == 14_520
    model.clock.now += 2 * DAY
    model.tables[SERIES] = model.tables[SERIES].with_columns(**{"Auto scale capacity units": 0})
    assert_whole(run(*ONE_DAY), model, folder)
    after = fabcore.read(folder)
    assert after.series.height == 91 + 2 * 72
    assert set(after.operations["capacity"]) == set(after.series["capacity"]) == {"Production"}


@pytest.mark.parametrize("path", ["groups", "executeQueries"])
@pytest.mark.parametrize("asked", ["300", format_datetime(NOW + 5 * app.MINUTE, usegmt=True)])
def test_retry_after_is_honoured(run, model, power_bi, folder, path, asked):
    busy = [(429, {"message": "Slow down"}, {"Retry-After": asked})]
    power_bi.intercept = lambda to, dax: to.endswith(path) and busy and busy.pop()
    assert_whole(run(*ONE_DAY), model, folder)
    assert model.clock.slept_seconds == 300


@pytest.mark.parametrize(
    ("reply", "from_call", "minutes"),
    [
        ((400, OUTAGE, {}), 1, 15),
        ((400, OUTAGE, {}), 5, 15),
        ((200, {"results": [OUTAGE | {"tables": [{"rows": [{"[a]": 1}]}]}]}, {}), 5, 15),
        ((503, b"<html>", {}), 5, 1),
        ((None, b"", {}), 5, 1),
    ],
)
def test_a_short_outage_is_waited_out(run, model, power_bi, folder, reply, from_call, minutes):
    def intercept(path, dax):
        is_down = len(model.calls) >= from_call and model.clock.slept_seconds < minutes * 60
        return is_down and "'Capacities'" not in dax and reply

    power_bi.intercept = intercept
    ran = run(*ONE_DAY)
    assert_whole(ran, model, folder)
    assert "waiting" in ran.stderr


def test_a_lasting_outage_is_waited_for_once(run, model, power_bi):
    power_bi.intercept = lambda path, dax: "DEFINE" in (dax or "") and (400, OUTAGE, {})
    assert_fails(run(), "Production: ", "Sandbox: ", "run this again later")
    assert model.clock.slept_seconds == 20 * 60


def test_the_wrong_region_is_not_an_outage(run, model, power_bi, folder):
    def intercept(path, dax):
        return "DEFINE" in (dax or "") and "West Europe" not in dax and (400, OUTAGE, {})

    power_bi.intercept = intercept
    assert_whole(run("--days", 1, "--capacity", "Sandbox"), model, folder)
    assert model.clock.slept_seconds == 0


def test_a_reply_cut_inside_a_200_is_split(run, model, folder):
    model.max_rows = 20
    assert_whole(run(*ONE_DAY), model, folder)


@pytest.mark.parametrize(
    ("path", "status", "body", "words"),
    [
        ("groups", 401, b"", "Allow service principals to use Power BI APIs"),
        ("datasets", 403, {}, "Contributor role"),
        ("parameters", 403, {}, "--utc-offset"),
        ("executeQueries", 401, {"error": {"code": TOKEN}}, "Dataset Execute Queries REST API"),
        ("executeQueries", 404, {"error": {"code": "NotFound"}}, "Read and Build permission"),
        ("executeQueries", 400, query_error("The credentials expired"), "Data source credentials"),
        ("executeQueries", 200, {"results": [{"tables": [{"rows": []}]}]}, "capacity admin"),
        ("executeQueries", 429, {}, "HTTP 429"),
        ("groups", 200, b"<html>", "check your proxy"),
        ("groups", 200, {"value": 1}, "sent no list"),
    ],
)
def test_a_failure_names_what_is_missing(run, power_bi, path, status, body, words):
    power_bi.intercept = lambda to, dax: to.endswith(path) and (status, body, {})
    assert_fails(run(), words)


def test_the_offset_can_stand_in_for_unreadable_parameters(run, model, power_bi, folder):
    model.utc_offset = 2 * HOUR
    power_bi.intercept = lambda path, dax: path.endswith("parameters") and (403, {}, {})
    assert_whole(run(*ONE_DAY, "--utc-offset", 2), model, folder)


def test_a_redirect_is_not_followed(run, power_bi):
    with PowerBI({}) as elsewhere:
        power_bi.intercept = lambda path, dax: (307, b"", {"Location": f"{elsewhere.url}/{path}"})
        assert_fails(run(), "follows no redirect")
    assert elsewhere.requests == []


def test_a_token_goes_to_no_other_address(run, power_bi):
    assert_fails(run("--api-url", power_bi.url.replace("//", "//user@")), "a token goes only to")
    assert power_bi.requests == []


def test_one_capacitys_failure_leaves_the_others(run, power_bi, folder):
    power_bi.intercept = lambda path, dax: CAPACITY in (dax or "") and (400, query_error("No"), {})
    ran = run("--days", 1)
    assert_fails(ran, "not copied: Production")
    assert set(stored(folder, "series")["capacity"]) == {OTHER_CAPACITY}


def test_an_unused_capacity_is_a_note_and_leaves_no_data(run, model, folder):
    unused = "12345678-0000-4000-8000-00000000abcd"
    model.add("Capacities", [{"Capacity Id": unused, "Capacity name": "Trial"}])
    ran = run("--days", 1)
    assert ran.exit_code == 0
    assert "Trial: The model sent no rows" in ran.stdout
    assert not any(unused in name for name in snapshot(folder))


def test_the_newest_installation_is_read(run, power_bi):
    power_bi.workspaces.insert(0, {"id": "old", "name": "Microsoft Fabric Capacity Metrics"})
    power_bi.datasets["old"] = [power_bi.datasets["app"][0] | {"createdDate": "2025-02-01"}]
    assert f"installed 2 times. The newest was read, in {WORKSPACE}" in run(*ONE_DAY).stdout


def test_a_renamed_app_is_named_by_option(run, power_bi):
    power_bi.workspaces[-1]["name"], power_bi.datasets["app"][0]["name"] = "Admin", "Load"
    assert_fails(run(), "none of the 6 workspaces", "--workspace")
    assert_fails(run("--workspace", "admin"), "holds Load", "--model")
    assert run(*ONE_DAY, "--workspace", "admin", "--model", "m").exit_code == 0


def test_older_names_give_the_same_files(run, model, power_bi, folder):
    run(*ONE_DAY)
    expected = snapshot(folder)
    shutil.rmtree(folder)

    def joined(name):
        return name.title().replace(" ", "") if " " in name else name

    model.tables = {joined(name): rows.rename(joined) for name, rows in model.tables.items()}
    model.tables["CUDetail"] = model.tables.pop("CuDetail")
    power_bi.parameters = {"UTC_offset": "0", "CapacityID": ""}
    with pytest.MonkeyPatch.context() as patch:
        for name, (column, kept) in list(app.RETENTION.items()):
            patch.setitem(app.RETENTION, name.replace(" ", ""), (joined(column), kept))
        assert run(*ONE_DAY).exit_code == 0
    assert snapshot(folder) == expected


def test_an_unknown_name_is_reported_with_those_that_the_model_has(run, model, monkeypatch):
    model.tables[SERIES] = model.tables[SERIES].rename({"Window start time": "Slot"})
    monkeypatch.delitem(app.RETENTION, SERIES)
    assert_fails(run(*ONE_DAY), "'CU Detail' lacks Window start time", "has Slot, Interactive")


def test_one_tables_unknown_name_leaves_the_other_tables(run, model, folder):
    model.tables[app.EVENTS] = model.tables[app.EVENTS].rename({"Capacity state": "Phase"})
    ran = run(*ONE_DAY)
    assert_whole(ran, model, folder)
    assert "'System Events' lacks Capacity state" in ran.stdout


def test_facts_that_the_app_leaves_blank_still_open(run, model, folder):
    model.tables["Capacities"] = model.tables["Capacities"].drop("Region without default")
    model.tables[app.ITEMS] = model.tables[app.ITEMS].clear()
    assert run(*ONE_DAY).exit_code == 0
    facts = fabcore.read(folder).facts
    assert (facts["region"].count(), facts["model_gb"].max()) == (0, 2.5)


def test_an_app_without_model_sizes_gives_the_rest(run, model, folder):
    del model.tables[app.SIZES]
    ran = run(*ONE_DAY)
    assert_whole(ran, model, folder)
    assert "No sizes of semantic models" in ran.stdout


@pytest.mark.parametrize(("lasts_seconds", "is_renewed"), [(3600, False), (30, True)])
def test_a_token_is_renewed_only_near_its_end(power_bi, folder, lasts_seconds, is_renewed):
    credential = Credential(lasts_seconds)
    fabcore.collect_tenant(folder, days=1, credential=credential, api_url=power_bi.url)
    assert credential.asked == (len(power_bi.requests) if is_renewed else 1)


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """The only folder on PATH. No address but the stand-in's can be looked up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *others, **options):
        assert host == "127.0.0.1"
        return look_up(host, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def test_the_azure_cli_signs_in(unsigned, on_path):
    install_fake_az(on_path)
    assert unsigned(*ONE_DAY).exit_code == 0


def test_signing_in_says_what_is_not_set_up(unsigned, on_path, monkeypatch):
    assert_fails(unsigned(), "az login", "AZURE_CLIENT_SECRET", "--sign-in device")
    assert_fails(unsigned("--sign-in", "cli"), "cannot sign in", "az login")
    assert_fails(unsigned("--tenant", "a b"), "--tenant")
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "secret")
    assert_fails(unsigned(), "AZURE_TENANT_ID")


@pytest.mark.parametrize(
    ("options", "variable", "name"),
    [
        ((), "AZURE_CLIENT_SECRET", "ClientSecretCredential"),
        ((), "AZURE_CLIENT_CERTIFICATE_PATH", "CertificateCredential"),
        (("--sign-in", "device"), "AZURE_CLIENT_SECRET", "DeviceCodeCredential"),
    ],
)
def test_each_credential_is_named(unsigned, on_path, monkeypatch, options, variable, name):
    for each in (variable, "AZURE_TENANT_ID", "AZURE_CLIENT_ID"):
        monkeypatch.setenv(each, "x")
    monkeypatch.setattr(identity, name, lambda *_, **__: Credential())
    assert unsigned(*ONE_DAY, *options).exit_code == 0


def test_without_the_extra_it_says_what_to_install(unsigned, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure", None)
    assert_fails(unsigned(), '"azure" extra')


def test_importing_fabcore_loads_no_client():
    code = "import fabcore, sys; assert not {'requests', 'azure'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
