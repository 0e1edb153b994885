"""Works out where a host reaches its model, so that a closed network lets that much through."""

import re

from eval_sandbox.model.hosts import HostInfo
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.network import address_of
from eval_sandbox.players.hosts.host import Launch

_URL_VARIABLE = lazy_regex(r"\w+_(URL|ENDPOINT|URL_OVERRIDE)")
_URL_ARGUMENT = lazy_regex(r"""base_url["']?\s*=\s*["']?(https?://[^\s"',}]+)""")
_CLOUDS = {
    # A variable that the host is given, and the servers of that cloud's models and logins.
    r"AWS_\w+|CLAUDE_CODE_USE_(BEDROCK|MANTLE)": (
        *("bedrock.*.amazonaws.com", "bedrock-runtime.*.amazonaws.com", "bedrock-*.api.aws"),
        *("sts.*amazonaws.com", "portal.sso.*.amazonaws.com", "oidc.*.amazonaws.com"),
    ),
    r"AZURE_\w+": ("login.microsoftonline.com", "*.services.ai.azure.com", "*.openai.azure.com"),
    r"GOOGLE_APPLICATION_CREDENTIALS|\w+_USE_VERTEX(AI)?": (
        *("*aiplatform.googleapis.com", "oauth2.googleapis.com", "sts.googleapis.com"),
    ),
}


def model_addresses(host: HostInfo, launch: Launch) -> list[str]:
    """Return the addresses that the user's settings name, or else the vendor's own."""
    urls = [url for name, url in launch.env.items() if _URL_VARIABLE.fullmatch(name)]
    urls += [*launch.model_urls, *_URL_ARGUMENT.findall(" ".join(launch.args))]
    own = list(filter(None, map(address_of, urls)))
    servers = [
        server
        for variable, cloud in _CLOUDS.items()
        if any(re.fullmatch(variable, name) for name in launch.env)
        for server in cloud
    ]
    # A stored login is refreshed at the vendor's, wherever the model is.
    if not own or (launch.login and launch.login.original.exists()):
        servers += host.servers
    return [*own, *(f"{server}:443" for server in servers)]
