//! Whether an Arm or POWER machine is a guest. These processors have no flag for it, so the firmware must tell.

const DEVICE_TREE: &str = "/sys/firmware/devicetree/base";
const DMI: &str = "/sys/class/dmi/id";

/// A piece of text that shows a guest, in any case.
struct Sign {
    text: &'static str,
    hypervisor: &'static str,
}

const fn sign(text: &'static str, hypervisor: &'static str) -> Sign {
    Sign { text, hypervisor }
}

/// Hypervisors are named as CPUID names them on x86, and a cloud that hides its own by the cloud's name.
/// A hypervisor comes before the programs and clouds that use it.
const SIGNS: [Sign; 19] = [
    sign("kvm", "KVM"),
    sign("xen", "Xen"),
    sign("vmware", "VMware"),
    sign("hyper-v", "HyperV"),
    sign("microsoft corporation virtual machine", "HyperV"),
    sign("microsoft-standard", "HyperV"),
    sign("parallels", "Parallels"),
    sign("virtualbox", "VirtualBox"),
    sign("innotek", "VirtualBox"),
    sign("apple virtualization", "Apple Virtualization"),
    sign("bhyve", "Bhyve"),
    sign("openstack", "KVM"),
    sign("kubevirt", "KVM"),
    sign("cloud hypervisor", "Cloud Hypervisor"),
    sign("qemu", "QEMU"),
    sign("amazon ec2", "Amazon EC2"),
    sign("google compute engine", "Google Compute Engine"),
    sign("alibaba cloud ecs", "Alibaba Cloud ECS"),
    sign("hetzner vserver", "KVM"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Guest {
    /// `None` if the firmware does not name it.
    pub hypervisor: Option<&'static str>,
}

/// `read` gives a file's text, and `cpuinfo` the value of a key in /proc/cpuinfo.
pub fn detect(
    read: impl Fn(&str) -> Option<String>,
    cpuinfo: impl Fn(&str) -> Option<String>,
) -> Option<Guest> {
    let dmi = ["sys_vendor", "product_name", "product_version", "bios_vendor"]
        .map(|name| read(&format!("{DMI}/{name}")).unwrap_or_default().trim().to_owned())
        .join(" ");
    // Amazon's bare-metal machines have the DMI of its guests, but for a type such as `c7g.metal`.
    if dmi.contains(".metal") {
        return None;
    }
    let hypervisor_node = read(&format!("{DEVICE_TREE}/hypervisor/compatible"));
    let board = read(&format!("{DEVICE_TREE}/compatible")).unwrap_or_default();
    // POWER is either `PowerNV`, on bare metal, or `pSeries`, under a hypervisor. Containers hide the device
    // tree, and not this.
    let is_pseries = cpuinfo("platform").is_some_and(|platform| platform == "pSeries");
    let descriptions = [
        read("/sys/hypervisor/type"),
        hypervisor_node.clone(),
        Some(dmi),
        Some(board.clone()),
        cpuinfo("model").filter(|_| is_pseries),
        // WSL 2 has no DMI. Other kernels may be named after a hypervisor that they only host.
        read("/proc/sys/kernel/osrelease").filter(|release| release.contains("WSL2")),
    ];
    let named = descriptions.iter().flatten().find_map(|description| hypervisor_in(description));
    let hypervisor = named.or(is_pseries.then_some("PowerVM"));
    // The board that QEMU, Firecracker, crosvm and kvmtool all claim to be.
    let is_virtual_board = board.contains("linux,dummy-virt");
    (hypervisor.is_some() || hypervisor_node.is_some() || is_virtual_board).then_some(Guest { hypervisor })
}

/// Signs count as whole words only: a `Xenon` board is no Xen guest.
fn hypervisor_in(description: &str) -> Option<&'static str> {
    let words = |text: &str| format!(" {} ", text.to_lowercase().replace(|c: char| !c.is_alphabetic(), " "));
    let description = words(description);
    SIGNS.iter().find(|sign| description.contains(&words(sign.text))).map(|sign| sign.hypervisor)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each fact is `NAME=TEXT`, where the name is the end of a path or a key of /proc/cpuinfo.
    fn detected(facts: &[&str]) -> Option<Guest> {
        let value = |is_asked: &dyn Fn(&str) -> bool| {
            let mut facts = facts.iter().filter_map(|fact| fact.split_once('='));
            facts.find(|(name, _)| is_asked(name)).map(|(_, text)| text.to_owned())
        };
        detect(|path| value(&|name| path.ends_with(name)), |key| value(&|name| name == key))
    }

    #[test]
    fn guests_are_known_by_dmi_the_device_tree_or_the_platform() {
        for (facts, hypervisor) in [
            (&["sys_vendor=Amazon EC2\n", "product_name=m7g.large\n"][..], Some("Amazon EC2")),
            (&["sys_vendor=Parallels International GmbH.\n"], Some("Parallels")),
            (&["sys_vendor=QEMU\n", "product_name=KVM Virtual Machine\n"], Some("KVM")),
            (&["sys_vendor=QEMU\n", "product_name=QEMU Virtual Machine\n"], Some("QEMU")),
            (&["sys_vendor=Microsoft Corporation\n", "product_name=Virtual Machine\n"], Some("HyperV")),
            (&["sys_vendor=Google\n", "product_name=Google Compute Engine\n"], Some("Google Compute Engine")),
            (&["product_name=VMware20,1\n"], Some("VMware")),
            (&["product_name=Apple Virtualization Generic Platform\n"], Some("Apple Virtualization")),
            (&["osrelease=5.15.167.4-microsoft-standard-WSL2\n"], Some("HyperV")),
            (&["hypervisor/type=xen\n"], Some("Xen")),
            (&["hypervisor/compatible=xen,xen-4.17\0xen,xen\0"], Some("Xen")),
            (&["hypervisor/compatible=maker,unheard-of\0"], None),
            (&["base/compatible=linux,dummy-virt\0"], None),
            (&["platform=pSeries", "model=IBM,9009-42A"], Some("PowerVM")),
            (&["platform=pSeries", "model=IBM pSeries (emulated by qemu)"], Some("QEMU")),
            (
                &["platform=pSeries", "hypervisor/compatible=linux,kvm\0", "base/compatible=qemu,pseries\0"],
                Some("KVM"),
            ),
        ] {
            assert_eq!(detected(facts), Some(Guest { hypervisor }), "{facts:?}");
        }
    }

    #[test]
    fn bare_metal_is_no_guest() {
        for facts in [
            &[][..],
            &["sys_vendor=Amazon EC2\n", "product_name=c7g.metal\n"],
            &["sys_vendor=Amazon EC2\n", "product_name=r8g.metal-24xl\n"],
            &["sys_vendor=Microsoft Corporation\n", "product_name=Windows Dev Kit 2023\n"],
            &["base/compatible=raspberrypi,4-model-b\0brcm,bcm2711\0", "osrelease=6.8.0-1004-kvm\n"],
            &["base/compatible=maker,xenon-board\0"],
            &["platform=PowerNV", "model=9006-22P", "base/compatible=ibm,powernv\0"],
        ] {
            assert_eq!(detected(facts), None, "{facts:?}");
        }
    }
}
