_target_: qsd_flower.devices.exchange.FilesDevice
name: files
