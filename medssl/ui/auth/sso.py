"""Single sign-on by OpenID Connect. The provider says who someone is; only an invitation gives them an account."""

import logging
import os
import secrets

from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from medssl.errors import MedsslError
from medssl.store.settings import ProjectSettings
from medssl.ui.auth.responses import admitted, cookie_name, is_secure, sign_in_page, visitor

SECRET_VARIABLE = "MEDSSL_SSO_SECRET"
START_PATH = "/sso"
CALLBACK_PATH = "/sso/callback"
PROVIDER_TIMEOUT_S = 15
ROUND_TRIP_S = 600


def routes(settings: ProjectSettings) -> list[Route]:
    """Return the two routes of the round trip to the provider, if the project has one."""
    if not settings.sso_issuer:
        return []
    # Only projects with a provider pay for these imports.
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.starlette_client import OAuth
    from httpx2 import HTTPError

    # A discovery document that is not JSON raises the third, and one that lacks an address the fourth.
    faults = (AuthlibBaseError, HTTPError, ValueError, RuntimeError)
    provider = OAuth().register(
        "sso",
        client_id=settings.sso_client_id,
        client_secret=os.environ.get(SECRET_VARIABLE),
        server_metadata_url=f"{settings.sso_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid", "code_challenge_method": "S256", "timeout": PROVIDER_TIMEOUT_S},
    )

    async def start(request: Request) -> Response:
        form = await request.form(max_files=0)
        request.session.update({name: str(form.get(name, ""))[:100] for name in ("token", "destination")})
        try:
            return await provider.authorize_redirect(request, request.url.replace(path=CALLBACK_PATH, query=""))
        except faults as error:
            return _failed(error)

    async def callback(request: Request) -> Response:
        invitation = request.session.pop("token", "")
        destination = request.session.pop("destination", "")
        try:
            # Authlib checks the state, and the ID token's signature, issuer, audience, nonce and expiry.
            claims = (await provider.authorize_access_token(request))["userinfo"]
        except (*faults, KeyError) as error:
            return _failed(error)
        return await run_in_threadpool(_enter, request, f"{claims['iss']} {claims['sub']}", invitation, destination)

    round_trip = Middleware(
        SessionMiddleware,
        secret_key=secrets.token_urlsafe(),
        session_cookie=f"{cookie_name()}-sso",
        max_age=ROUND_TRIP_S,
        https_only=is_secure(),
    )
    return [
        # Posted, so that no other site can tie someone's identity to an invitation of its own choosing.
        Route(START_PATH, start, methods=["POST"], middleware=[round_trip]),
        Route(CALLBACK_PATH, callback, middleware=[round_trip]),
    ]


def _enter(request: Request, identity: str, invitation: str, destination: str) -> Response:
    guest = visitor(request)
    try:
        token = guest.accept_with_sso(invitation, identity) if invitation else guest.use_sso(identity)
        return admitted(request, token, destination)
    except MedsslError as error:
        return sign_in_page(status=401, problem=error)


def _failed(error: Exception) -> Response:
    logging.getLogger(__name__).warning("Single sign-on failed: %.300r", error)
    return sign_in_page(status=401, problem="Single sign-on failed. Try again; the server's log has the cause.")
