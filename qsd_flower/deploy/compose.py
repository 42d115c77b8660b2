"""The Compose services of a federation, and its proxy's configuration."""

from dataclasses import dataclass
from typing import Any

PROXY = "proxy"
PROXY_PORT = 8443
SUPERLINK_PORT = 8000
IMAGE_USER = 10001
LAB_FOLDERS = ("state", "exchange")  # the writable parts of a bundle
# A lab on a large machine moves several parts of a message at once, and each takes two sockets.
OPEN_FILES = 16384

NGINX_CONF = f"""\
# Labs reach the Fleet API only. The Control API shares its port and has no authentication.
daemon off;
pid /tmp/qsd-flower-nginx.pid;
error_log stderr error;
worker_rlimit_nofile {OPEN_FILES};
events {{
    worker_connections {OPEN_FILES // 2};
}}
http {{
    access_log off;
    keepalive_requests 100000;
    client_body_temp_path /tmp/qsd-flower-body;
    proxy_temp_path /tmp/qsd-flower-proxy;
    fastcgi_temp_path /tmp/qsd-flower-fastcgi;
    uwsgi_temp_path /tmp/qsd-flower-uwsgi;
    scgi_temp_path /tmp/qsd-flower-scgi;
    upstream superlink {{
        server 127.0.0.1:{SUPERLINK_PORT};
        keepalive 512;
        keepalive_requests 100000;
        keepalive_timeout 60s;
    }}
    server {{
        listen {PROXY_PORT} ssl;
        ssl_certificate server.crt;
        ssl_certificate_key server.key;
        ssl_protocols TLSv1.2 TLSv1.3;
        server_tokens off;
        client_max_body_size 16m;
        # With a path in proxy_pass, nginx forwards the normalised path that it matched.
        location /v1/fleet/ {{
            proxy_pass https://superlink/v1/fleet/;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
        location / {{
            return 403;
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Services:
    image: str
    user: str

    def federation(self, labs: int, local_labs: int, published_port: int | None) -> dict[str, Any]:
        """The server and the operator share the proxy's loopback, which no lab can reach."""
        beside_proxy = {"network_mode": f"service:{PROXY}", "depends_on": [PROXY]}
        keys = "./server:/server:ro"
        proxy = self._service(["-c", "/server/nginx.conf", "-e", "stderr"], [keys])
        proxy |= {"entrypoint": ["nginx"], "networks": ["labs"]}
        networks: dict[str, Any] = {"labs": {"internal": True}}
        if published_port:
            networks["outside"] = {}
            proxy |= {"networks": list(networks), "ports": [f"{published_port}:{PROXY_PORT}"]}
        server = self._service(["deploy", "server", "/server"], [keys, "./state:/state"])
        operator = self._service(
            ["--help"], ["./server/ca.crt:/ca.crt:ro", "./outputs:/work/outputs"]
        )
        settings = (
            f"runtime=deployment runtime.address=127.0.0.1:{SUPERLINK_PORT} "
            f"runtime.certificate=/ca.crt clients={labs}"
        )
        operator |= {"restart": "no", "profiles": ["operator"]}
        services = {
            PROXY: proxy,
            "server": server | beside_proxy | {"environment": {"FLWR_HOME": "/state"}},
            "operator": operator
            | beside_proxy
            | {"environment": {"QSD_FLOWER_SETTINGS": settings}},
        }
        for lab in range(local_labs):
            command = ["deploy", "lab", "/lab", "--server", f"{PROXY}:{PROXY_PORT}"]
            service = self._service(command, _bundle(f"./labs/lab-{lab}"))
            services[f"lab-{lab}"] = service | {"networks": ["labs"], "depends_on": ["server"]}
        return {"services": services, "networks": networks}

    def remote_lab(self) -> dict[str, Any]:
        lab = self._service(["deploy", "lab", "/lab"], _bundle("."))
        return {"services": {"lab": lab | {"user": "${LAB_USER:?set LAB_USER to uid:gid}"}}}

    def _service(self, command: list[str], volumes: list[str]) -> dict[str, Any]:
        return {
            "image": self.image,
            "command": command,
            "volumes": volumes,
            "user": self.user,
            "init": True,
            "restart": "unless-stopped",
            "read_only": True,
            "logging": {"driver": "json-file", "options": {"max-size": "10m", "max-file": "3"}},
            "tmpfs": ["/tmp"],
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges:true"],
        }


def _bundle(path: str) -> list[str]:
    return [f"{path}:/lab:ro", *(f"{path}/{name}:/lab/{name}" for name in LAB_FOLDERS)]
