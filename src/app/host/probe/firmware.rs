//! The machine's model, firmware and microcode. Serial numbers and asset tags, which would name one machine, are not read.

use std::path::Path;

use crate::input::text;

/// Each fact is `None` where the machine does not say.
#[derive(Debug, PartialEq)]
pub struct Firmware {
    /// The maker and the model. In a cloud that is usually the instance type.
    pub product: Option<String>,
    /// The maker, the version and the date.
    pub firmware: Option<String>,
    pub microcode: Option<String>,
}

impl Firmware {
    pub fn read(sysfs: &Path) -> Self {
        let value = |path: &str| {
            let text = std::fs::read_to_string(sysfs.join(path)).ok()?;
            // The device tree ends its strings with a zero byte.
            Some(text::printable(text.trim_end_matches('\0').trim())).filter(|text| !text.is_empty())
        };
        let dmi = |names: &[&str]| {
            let values = names.iter().filter_map(|name| value(&format!("class/dmi/id/{name}")));
            values.reduce(|all, more| format!("{all} {more}"))
        };
        Self {
            product: dmi(&["sys_vendor", "product_name"]).or_else(|| value("firmware/devicetree/base/model")),
            firmware: dmi(&["bios_vendor", "bios_version", "bios_date"]),
            microcode: value("devices/system/cpu/cpu0/microcode/version"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_from(files: &[(&str, &str)]) -> Firmware {
        let sysfs = tempfile::tempdir().unwrap();
        for (path, text) in files {
            std::fs::create_dir_all(sysfs.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(sysfs.path().join(path), text).unwrap();
        }
        Firmware::read(sysfs.path())
    }

    #[test]
    fn facts_come_from_dmi_or_the_device_tree_and_may_be_missing() {
        let cloud = read_from(&[
            ("class/dmi/id/sys_vendor", "Amazon EC2\n"),
            ("class/dmi/id/product_name", "m6a.large\n"),
            ("class/dmi/id/bios_vendor", " \n"),
            ("class/dmi/id/bios_version", "1.0\n"),
            ("class/dmi/id/bios_date", "10/16/2017\n"),
        ]);
        assert_eq!(cloud.product.unwrap(), "Amazon EC2 m6a.large");
        assert_eq!(cloud.firmware.unwrap(), "1.0 10/16/2017");
        let board = read_from(&[("firmware/devicetree/base/model", "Raspberry Pi 5\0")]);
        assert_eq!(
            board,
            Firmware { product: Some("Raspberry Pi 5".into()), firmware: None, microcode: None }
        );
    }
}
