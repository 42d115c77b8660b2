_target_: qsd_flower.devices.aer.AerDevice
name: aer
