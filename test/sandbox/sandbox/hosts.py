"""Instances: the power, disks and agent of each one's guest, and the EC2 calls that act on them."""

from __future__ import annotations

import base64
import json
import socket
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from . import agent, disk_access, guest_image, launching, metadata, plugin, signed_urls
from .disks import Bus
from .guest import Guest, Result
from .images import Images
from .launching import Launch
from .system import background
from .wire import AwsError, Json, NotModelled

if TYPE_CHECKING:
    from .world import World

# EC2 gives a host some minutes to shut down.
SHUTDOWN_SECONDS = 15


class Host:
    def __init__(self, world: World, launch: Launch, image: Path) -> None:
        self.world, self.launch = world, launch
        self.boots = 0
        # The connections of agents that have registered. A restart can make two overlap.
        self.agent_channels: set[socket.socket] = set()
        # The seconds for which the agent sleeps after its last failure.
        self.agent_pause = 0
        # Set once it is being terminated.
        self.ending = False
        self.terminating = threading.Lock()
        self.powered = False
        self._power = threading.Lock()
        self._off = threading.Event()
        self.guest = Guest(launch.instance_id, world.work / launch.instance_id, image, launch.vendor.console_is_serial)
        self._seed(self.guest.files)
        self.guest.assemble()
        self.bus = Bus(self.guest.folder, launch.nitro)
        world.volumes.equip(self)
        world.network.plug(launch.interface)
        self._metadata = metadata.serve(launch.interface)
        self._servers = [agent.serve(self), disk_access.serve(self.guest), signed_urls.serve(world, launch.interface)]

    def _seed(self, root: Path) -> None:
        """Writes what the vendor's image and EC2's metadata would tell cloud-init."""
        launch = self.launch
        name = "ip-" + launch.interface.address.replace(".", "-")
        keys = [launch.public_key] if launch.public_key else []
        facts = {"instance-id": launch.instance_id, "local-hostname": name, "public-keys": keys}
        config = {"system_info": {"default_user": {"name": launch.vendor.user}}, **launch.vendor.config}
        files = {
            "var/lib/cloud/seed/nocloud/meta-data": json.dumps(facts).encode(),
            "var/lib/cloud/seed/nocloud/user-data": launch.user_data,
            "etc/cloud/cloud.cfg.d/91-vendor.cfg": json.dumps(config).encode(),
            "etc/hosts": f"127.0.0.1 localhost {name}\n".encode(),
            "etc/machine-id": f"{uuid4().hex}\n".encode(),
        }
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        if launch.vendor.has_agent:
            guest_image.enable(root, "amazon-ssm-agent.service", "multi-user.target")

    @property
    def agent_online(self) -> bool:
        return self.powered and bool(self.agent_channels)

    def start(self) -> None:
        with self._power:
            if self.powered:
                return
            self.powered = True
            self._off.clear()
            self._boot()
        background(self._keep_running)

    def _boot(self) -> None:
        self.boots += 1
        self.guest.boot()

    def _keep_running(self) -> None:
        while True:
            rebooting = self.guest.wait()
            with self._power:
                by_itself = self.powered
                if by_itself and rebooting:
                    self._boot()
                    continue
                self.powered = False
                self._off.set()
            if by_itself:
                self.world.hosts.powered_off(self)
            return

    def stop(self) -> None:
        with self._power:
            was_powered, self.powered = self.powered, False
        if was_powered:
            self.guest.shut_down(SHUTDOWN_SECONDS)
        self._off.wait()
        self.world.volumes.await_unmounted(self)

    def destroy(self) -> None:
        self.stop()
        self.world.volumes.strip(self)
        for server in self._servers:
            server.close()
        self._metadata.shutdown()
        self._metadata.server_close()
        self.world.network.unplug(self.launch.interface)
        self.guest.destroy()

    def shell(self, script: str, seconds: float) -> Result:
        """Runs a test's script, whether or not the host has an SSM agent."""
        return self.guest.run("sandbox-shell", script, seconds)

    def run_command(self, script: str, seconds: float) -> Result:
        return self.guest.run("sandbox-ssm-commands", script, seconds)


class Hosts:
    def __init__(self, world: World) -> None:
        self.world = world
        self.images = Images()
        self.running: dict[str, Host] = {}
        # These and the hosts that are being taken apart, whose interfaces and disks are still in use.
        self.existing: dict[str, Host] = {}
        # Key pair name -> the line for authorized_keys, and launch template id -> its data.
        self.public_keys: dict[str, str] = {}
        self.templates: dict[str, Json] = {}
        self._stopping: set[str] = set()
        self._image = world.work / "image"
        guest_image.unpack(world.tools, self._image)

    def boot(self, launch: Launch) -> None:
        host = Host(self.world, launch, self._image)
        host.start()
        self.existing[launch.instance_id] = self.running[launch.instance_id] = host

    def destroy(self, instance_id: str) -> None:
        self.running.pop(instance_id).destroy()

    def do_StopInstances(self, request: Json) -> Json:
        if (host := self._stoppable(request)).powered:
            self._begin_stop(host)
        return {}

    def powered_off(self, host: Host) -> None:
        """A host that powers itself off is stopped. A spot instance that a group launched cannot be."""
        if host.launch.spot:
            launching.terminate(self.world, host.launch.instance_id)
        else:
            self._begin_stop(host)

    def _begin_stop(self, host: Host) -> None:
        if host.launch.instance_id not in self._stopping:
            self._stopping.add(host.launch.instance_id)
            with plugin.LOCK:
                plugin.move_state(host.launch.instance_id, "running", "stopping")
            background(lambda: self._stop(host))

    def _stop(self, host: Host) -> None:
        host.stop()
        with host.terminating:
            if not host.ending:
                self.world.volumes.renew_local(host)
                self.world.ec2.stop_instances(InstanceIds=[host.launch.instance_id])
        self._stopping.remove(host.launch.instance_id)

    def do_StartInstances(self, request: Json) -> Json:
        host = self._stoppable(request)
        if host.launch.instance_id in self._stopping:
            raise AwsError("IncorrectInstanceState", "The instance is not in a state from which it can be started.")
        # moto would give an instance that runs another public address.
        if launching.describe(self.world, host.launch.instance_id)["State"]["Name"] == "stopped":
            self.world.ec2.start_instances(InstanceIds=[host.launch.instance_id])
        host.start()
        return {}

    def _stoppable(self, request: Json) -> Host:
        if request.get("Force") == "true" or "InstanceId.2" in request:
            raise NotModelled("a forced stop, or several instances at once")
        host = self.running.get(request["InstanceId.1"])
        if host is None or host.ending:
            raise AwsError("IncorrectInstanceState", "The instance is terminated.")
        return host

    def console_output(self, parameters: Json) -> Json:
        instance_id = parameters["InstanceId"]
        host = self.running.get(instance_id)
        if host is None:
            raise AwsError("InvalidInstanceID.NotFound", f"The instance ID '{instance_id}' does not exist")
        silent = self.world.faults[host.launch.stack].silent_console
        console = b"" if silent else host.guest.serial.output
        return {"instanceId": instance_id, "output": base64.b64encode(console).decode()}
