"""RunInstances and TerminateInstances: an instance in moto, and the host behind it."""

from __future__ import annotations

import base64
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from . import plugin
from .images import Vendor
from .network import Interface
from .volumes import check_speed
from .wire import AwsError, Json, NotModelled

if TYPE_CHECKING:
    from .world import World

PASSED = ("BlockDeviceMappings", "ImageId", "InstanceMarketOptions", "InstanceType", "KeyName", "SecurityGroupIds")
# Kept for tests to read. None changes how a host runs here.
OPTIONS = ("CpuOptions", "CreditSpecification", "EbsOptimized", "MetadataOptions", "Monitoring", "Placement")


@dataclass
class Launch:
    instance_id: str
    stack: str
    vendor: Vendor
    interface: Interface
    role: str | None
    user_data: bytes
    public_key: str | None
    spot: bool
    nitro: bool
    has_local_disk: bool
    # Beyond the root: the device, id, size and snapshot of each.
    volumes: list[tuple[str, str, int, str | None]]
    options: Json = field(default_factory=dict)


def describe(world: World, instance_id: str) -> Json:
    return dict(world.ec2.describe_instances(InstanceIds=[instance_id])["Reservations"][0]["Instances"][0])


def has_local_disk(instance_type: Json) -> bool:
    return bool(instance_type.get("InstanceStorageInfo", {}).get("NvmeSupport", "unsupported") != "unsupported")


def launch(world: World, stack: str, wanted: Json) -> Json:
    """Takes the properties of an AWS::EC2::Instance, and returns the instance's description."""
    ec2, wanted = world.ec2, deepcopy(wanted)
    user_data = base64.b64decode(wanted.get("UserData", ""))
    if len(user_data) > 16384:
        raise AwsError("InvalidParameterValue", "User data is limited to 16384 bytes")
    (image,) = ec2.describe_images(ImageIds=[wanted["ImageId"]])["Images"]
    (kind,) = ec2.describe_instance_types(InstanceTypes=[wanted["InstanceType"]])["InstanceTypes"]
    if world.faults[stack].free_plan and not kind["FreeTierEligible"]:
        raise AwsError("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier.")
    if image["Architecture"] not in kind["ProcessorInfo"]["SupportedArchitectures"]:
        raise AwsError("InvalidParameterValue", "The instance type does not match the architecture of the AMI")
    if any(len(tag["Value"]) > 256 for tag in wanted.get("Tags", []) + wanted.get("InterfaceTags", [])):
        raise AwsError("InvalidParameterValue", "Tag value exceeds the maximum length of 256 characters")
    mappings = {each["DeviceName"]: each["Ebs"] for each in wanted.get("BlockDeviceMappings", [])}
    speeds = {}
    for device, ebs in mappings.items():
        check_speed(ebs)
        # moto drops a mapping's rates, and then refuses a type that needs them. So it gets them after the launch.
        if ebs.keys() & {"Iops", "Throughput"}:
            speeds[device] = {name: ebs.pop(name) for name in ("Iops", "Throughput", "VolumeType") if name in ebs}
        # A custom resource's attribute is text.
        if "VolumeSize" in ebs:
            ebs["VolumeSize"] = int(ebs["VolumeSize"])
    # On AWS, a mistaken name for the root device would silently add a second disk.
    if mappings and mappings.pop(image["RootDeviceName"], None) is None:
        raise NotModelled("a launch that maps disks, and not the root device " + image["RootDeviceName"])
    for ebs in mappings.values():
        if "VolumeSize" not in ebs:
            ebs["VolumeSize"] = ec2.describe_snapshots(SnapshotIds=[ebs["SnapshotId"]])["Snapshots"][0]["VolumeSize"]
    key_name = wanted.get("KeyName")
    if key_name and key_name not in world.hosts.public_keys:
        raise AwsError("InvalidKeyPair.NotFound", f"The key pair '{key_name}' does not exist")
    role = None
    if profile := wanted.get("IamInstanceProfile"):
        found = world.client("iam").get_instance_profile(InstanceProfileName=profile)
        role = found["InstanceProfile"]["Roles"][0]["RoleName"]
    interface = None
    place: Json = {name: wanted[name] for name in ("SubnetId", "PrivateIpAddress") if name in wanted}
    if "NetworkInterfaces" in wanted:
        if place or {"SecurityGroupIds", "SourceDestCheck"} & set(wanted):
            raise AwsError(
                "InvalidParameterCombination", "Network interfaces and instance-level settings may not be mixed"
            )
        (given,) = wanted["NetworkInterfaces"]
        interface = world.interfaces.claim(given["NetworkInterfaceId"])
        place = {"NetworkInterfaces": [given | {"DeviceIndex": int(given["DeviceIndex"])}]}
    elif any(
        (each.subnet, each.address) == (place["SubnetId"], place.get("PrivateIpAddress"))
        for each in world.network.interfaces()
    ):
        raise AwsError("InvalidIPAddress.InUse", f"Address {place['PrivateIpAddress']} is in use.")
    launched = ec2.run_instances(
        MinCount=1,
        MaxCount=1,
        TagSpecifications=[{"ResourceType": "instance", "Tags": wanted["Tags"]}] if wanted.get("Tags") else [],
        **place,
        **{name: wanted[name] for name in PASSED if name in wanted},
    )
    if wanted.get("AssociatePublicIpAddress") is False:
        with plugin.LOCK:
            plugin.withhold_public_address(launched["Instances"][0]["InstanceId"])
    instance = describe(world, launched["Instances"][0]["InstanceId"])
    if (tags := wanted.get("InterfaceTags")) and not world.faults[stack].untagged_interfaces:
        ec2.create_tags(Resources=[instance["NetworkInterfaces"][0]["NetworkInterfaceId"]], Tags=tags)
    interface = interface or Interface(
        "",
        instance["VpcId"],
        instance["SubnetId"],
        instance["PrivateIpAddress"],
        wanted["SecurityGroupIds"],
        instance.get("PublicIpAddress"),
        checked=wanted.get("SourceDestCheck", True),
    )
    interface.namespace, interface.index = instance["InstanceId"], 0
    vendor, key = world.hosts.images.vendors[image["ImageId"]], world.hosts.public_keys.get(key_name or "")
    ids = {each["DeviceName"]: each["Ebs"]["VolumeId"] for each in instance["BlockDeviceMappings"]}
    for device, speed in speeds.items():
        ec2.modify_volume(VolumeId=ids[device], **speed)
    if wanted.get("PropagateTagsToVolumeOnCreation") and wanted.get("Tags"):
        ec2.create_tags(Resources=list(ids.values()), Tags=wanted["Tags"])
    volumes = [(device, ids[device], ebs["VolumeSize"], ebs.get("SnapshotId")) for device, ebs in mappings.items()]
    spot = "InstanceMarketOptions" in wanted
    hardware = kind.get("Hypervisor") != "xen", has_local_disk(kind), volumes
    made = Launch(instance["InstanceId"], stack, vendor, interface, role, user_data, key, spot, *hardware)
    made.options = {name: wanted[name] for name in OPTIONS if name in wanted}
    world.hosts.boot(made)
    return instance


def terminate(world: World, instance_id: str) -> None:
    """Returns once the host is wholly gone, also when another caller began to terminate it."""
    if (host := world.hosts.existing.get(instance_id)) is None:
        return
    # Its volumes are free only once it has shut down.
    with host.terminating:
        if host.ending:
            return
        host.ending = True
        host.stop()
        _terminate(world, instance_id)
        del world.hosts.existing[instance_id]


def _terminate(world: World, instance_id: str) -> None:
    for each in describe(world, instance_id)["NetworkInterfaces"]:
        if each["NetworkInterfaceId"] not in world.interfaces.standalone:
            world.addresses.drop("NetworkInterfaceId", each["NetworkInterfaceId"])
    world.ec2.terminate_instances(InstanceIds=[instance_id])
    for interface in world.interfaces.on(instance_id):
        if interface.index:
            world.network.unplug(interface)
    world.hosts.destroy(instance_id)
    with plugin.LOCK:
        plugin.release_interfaces(instance_id, set(world.interfaces.standalone))
