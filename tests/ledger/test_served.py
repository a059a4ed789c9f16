"""How the requests to a served weak model are billed."""

from leash.ledger.prices import PriceList
from leash.prompt import Message, Prompt
from tests.models.servers import loaded
from tests.models.tiny import Tiny
from tests.standins.sglang import SGLangServer


async def test_a_served_weak_model_is_logged_as_a_server_that_nobody_charges_for(tmp_path):
    with SGLangServer(Tiny(tmp_path)) as server:
        async with loaded(server.section()) as backend:
            prompt = Prompt((Message("user", ("Action:",)),), plain=True, max_tokens=3)
            usage = (await backend.session().generate(prompt)).usage
    assert (usage.provider, usage.compute_s) == ("sglang", None)
    sold_elsewhere = usage.model_copy(update={"model": "claude-opus-5"})
    assert PriceList({}, self_hosted_free=True).cost_usd(sold_elsewhere) == 0
