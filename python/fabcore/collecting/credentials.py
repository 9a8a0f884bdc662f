"""Signing in, always with a credential that is named.

DefaultAzureCredential would also probe a cloud's metadata address. Nothing is cached on disk.
"""

import logging
import os
import re
import shutil
import sys
from typing import Any

from fabcore.collecting.connection import Progress
from fabcore.collecting.service import NEEDS_EXTRA
from fabcore.errors import InputError, bad_value

SIGN_INS = ("environment", "cli", "device")
_SECRET = "AZURE_CLIENT_SECRET"
_CERTIFICATE = "AZURE_CLIENT_CERTIFICATE_PATH"
_CLI_TIMEOUT_SECONDS = 60


def credential_for(sign_in: str | None, tenant: str | None, progress: Progress) -> Any:
    """Return the credential of that name, or of the first way to sign in that is set up."""
    if tenant is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", tenant):
        raise bad_value("tenant", tenant, "give a tenant's id or domain")
    try:
        from azure import identity
    except ImportError as error:
        raise InputError(NEEDS_EXTRA) from error
    # It would otherwise print each failure that it also raises.
    logging.getLogger("azure.identity").addHandler(logging.NullHandler())

    sign_in = sign_in or _first_set_up()
    if sign_in == "cli":
        progress("Signing in through the Azure CLI")
        return identity.AzureCliCredential(
            tenant_id=tenant or "", process_timeout=_CLI_TIMEOUT_SECONDS
        )
    if sign_in == "device":
        return identity.DeviceCodeCredential(tenant_id=tenant, prompt_callback=_show_code)
    progress("Signing in as the service principal in the environment")
    ids = tenant or _variable("AZURE_TENANT_ID"), _variable("AZURE_CLIENT_ID")
    try:
        if os.environ.get(_SECRET) or not os.environ.get(_CERTIFICATE):
            return identity.ClientSecretCredential(*ids, _variable(_SECRET))
        password = os.environ.get("AZURE_CLIENT_CERTIFICATE_PASSWORD")
        return identity.CertificateCredential(*ids, _variable(_CERTIFICATE), password=password)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot sign in as the service principal: {error}") from error


def _first_set_up() -> str:
    if os.environ.get(_SECRET) or os.environ.get(_CERTIFICATE):
        return "environment"
    if shutil.which("az"):
        return "cli"
    if sys.stderr.isatty():
        return "device"
    # A scheduled run would wait for a code that nobody sees.
    raise InputError(
        "no way to sign in is set up; install the Azure CLI and run `az login`, set"
        " AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or give {--sign_in}",
        "no_sign_in",
        sign_in="device",
    )


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"set the environment variable {name}")
    return os.environ[name]


def _show_code(address: str, code: str, _expires: object) -> None:
    print(f"To sign in, open {address} and enter the code {code}", file=sys.stderr, flush=True)
