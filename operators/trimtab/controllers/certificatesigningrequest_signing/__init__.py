"""Signs the approved requests to Kubernetes' own signers.

It has no Kopf handler, which would watch the requests even while there is no CA to sign with.
"""

from datetime import timedelta
from functools import partial

from trimtab.controllers.certificatesigningrequest_signing.plan import View, plan
from trimtab.model.certificate_requests import CERTIFICATE_REQUESTS
from trimtab.model.kinds import CERTIFICATE_REQUEST
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.signers import SIGNER, SIGNERS
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.runtime.logs import log

# Beyond any CA's end, and within what a date can hold.
_LONGEST = timedelta(days=1000 * 365)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    from trimtab.controllers.certificatesigningrequest_signing.authority import Authority

    chosen = wiring.options.signing_files
    authorities = {files: Authority(files) for files in dict.fromkeys(chosen.values())}
    if idle := [signer for signer in SIGNERS if signer not in chosen]:
        log.info("controller %s has no CA for: %s", wiring.name, ", ".join(idle))
    signers = {signer: authorities[files].sign for signer, files in chosen.items()}
    seconds = min(wiring.options.cluster_signing_duration, _LONGEST.total_seconds())
    requests = wiring.subject(CERTIFICATE_REQUESTS)
    return partial(plan, View(requests, signers, timedelta(seconds=seconds)))


host.add(
    Controller(
        name="certificatesigningrequest-signing",
        wire=wire,
        permissions=[
            allow(CERTIFICATE_REQUEST, "list", "watch"),
            allow(CERTIFICATE_REQUEST, "update", subresource="status"),
            allow(SIGNER, "sign", names=SIGNERS),
        ],
        workers=lambda _: 5,
        off_because=lambda options: (
            "" if options.signing_files else "there is no --cluster-signing-cert-file"
        ),
    )
)
