_target_: qsd_flower.federation.inprocess.InProcess
name: inprocess
