"""Fills in the token Secrets that users create, and deletes those whose account has gone.

It has no Kopf handler, which would see every Secret. It acts as the manager itself: the API
server's roles for stock give it no account.
"""

from trimtab.controllers.serviceaccount_token.keeper import Departed, Keeper
from trimtab.controllers.serviceaccount_token.objects import ACCOUNTS, BY_ACCOUNT, TOKENS
from trimtab.controllers.serviceaccount_token.plan import Issuer
from trimtab.model.kinds import SECRET, SERVICE_ACCOUNT
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.flags.identity import FileFlag
from trimtab.runtime.host import host
from trimtab.runtime.key_files import root_ca

_KEY_FLAG = "--service-account-private-key-file"


def wire(wiring: Wiring[Key | Departed]) -> Shell[Key | Departed]:
    from trimtab.controllers.serviceaccount_token.signing import load_signer

    options = wiring.options
    sign = load_signer(FileFlag(_KEY_FLAG, options.service_account_private_key_file))
    issuer = Issuer(sign, root_ca(options.root_ca_file, wiring.server_authority).encode())
    keeper = Keeper(issuer, wiring.read(TOKENS, BY_ACCOUNT), wiring.read(ACCOUNTS), wiring.live)
    wiring.on_change(TOKENS, keeper.secret_changed)
    wiring.on_change(ACCOUNTS, keeper.account_changed, at_start=False)
    wiring.on_resync(lambda: [secret.key for secret in keeper.tokens])
    return Shell(keeper.reconcile)


host.add(
    Controller(
        name="serviceaccount-token",
        wire=wire,
        permissions=[
            allow(SECRET, "get", "list", "watch", "update", "delete"),
            allow(SERVICE_ACCOUNT, "get", "list", "watch", "update"),
        ],
        workers=lambda options: options.concurrent_serviceaccount_token_syncs,
        off_because=lambda options: (
            "" if options.service_account_private_key_file else f"there is no {_KEY_FLAG}"
        ),
    )
)
