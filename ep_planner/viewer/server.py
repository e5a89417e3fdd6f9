"""viser's server, on an address that is known to work."""

import socket
from typing import Any

import viser

from ep_planner.errors import InputError


class Server(viser.ViserServer):
    """It listens on the first free port from `port` on."""

    def __init__(self, host: str, port: int) -> None:
        if not 0 <= port < 1 << 16:
            raise InputError(f"the port is {port}: give one from 0 to 65535")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:  # viser would wait for ever
            socket.create_server((host or "?", 0), family=family).close()
        except OSError as error:
            raise InputError(f"cannot listen on {host!r} ({error.strerror}): give an address of this machine") from None
        super().__init__(host, port, label="ep_planner", verbose=False)
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> Any:
        """viser lets any page ask for a public tunnel to the server. None is opened."""
        return None
