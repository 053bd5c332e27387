"""What a call cost: as reported, or by the workspace's prices, or else by those bundled with genai-prices."""

from collections.abc import Mapping
from dataclasses import replace

from rubylab_tui.core.domain.provider import Call, Price, Provider, Usage, split_model

# Without a provider, genai-prices would give a local model the price of a hosted one with the same name.
_PROVIDER_IDS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
    "openrouter": "openrouter",
    "azure": "azure",
}


class PriceList:
    def __init__(self, prices: Mapping[str, Price], providers: Mapping[str, Provider]) -> None:
        self._prices = prices
        self._providers = providers
        self._unknown: set[str] = set()

    def knows(self, model: str) -> bool:
        return self._cost(model, Usage(input_tokens=1, output_tokens=1)) is not None

    def priced(self, call: Call) -> Call:
        if call.usage is None or call.model is None or call.cost_usd is not None:
            return call
        # A router may answer with another model than the one asked for, at that model's price.
        models = [call.model]
        if call.answered_by:
            models.insert(0, f"{split_model(call.model)[0]}:{call.answered_by}")
        own = [model for model in models if model in self._prices]
        costs = (self._cost(model, call.usage) for model in own or models)
        return replace(call, cost_usd=next((cost for cost in costs if cost is not None), None))

    def _cost(self, model: str, usage: Usage) -> float | None:
        if price := self._prices.get(model):
            priced = (
                (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, price.input),
                (usage.cached_tokens, price.cached_input),
                (usage.cache_write_tokens, price.cache_write),
                (usage.output_tokens, price.output),
            )
            return sum(tokens * (price.input if rate is None else rate) for tokens, rate in priced) / 1e6
        if model not in self._unknown:
            try:
                return self._listed_cost(model, usage)
            except LookupError:
                self._unknown.add(model)
        return None

    def _listed_cost(self, model: str, usage: Usage) -> float:
        provider_name, name = split_model(model)
        address = self._providers[provider_name].address
        if provider_name not in _PROVIDER_IDS and not address.startswith("https://"):
            raise LookupError(model)
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_write_1h_tokens=usage.hour_cache_write_tokens or None,
        )
        if provider_name in _PROVIDER_IDS:
            return float(genai_prices.calc_price(tokens, name, provider_id=_PROVIDER_IDS[provider_name]).total_price)
        return float(genai_prices.calc_price(tokens, name, provider_api_url=address).total_price)
