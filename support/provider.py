"""A real OpenID Connect provider, Canaille, on loopback. It prints its address, and knows one client and some staff."""

import sys

SECRET = "the client's secret"
PASSWORD = "a hospital password"


def main(redirect_uri, *staff):
    """Serve until the process is ended."""
    from canaille import create_app
    from canaille.app import models
    from werkzeug.serving import make_server

    app = create_app({"SECRET_KEY": "only for tests", "CANAILLE": {"DATABASE": "memory"}, "CANAILLE_OIDC": {}})
    with app.app_context(), app.backend.session():
        for name in staff:
            app.backend.save(models.User(user_name=name, family_name=name, password=PASSWORD))
        client = models.Client(
            client_id="medssl",
            client_name="medssl",
            client_secret=SECRET,
            token_endpoint_auth_method="client_secret_basic",
            redirect_uris=[redirect_uri],
            grant_types=["authorization_code"],
            response_types=["code"],
            scope=["openid"],
        )
        app.backend.save(client)
        client.audience = [client]
        app.backend.save(client)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
