_target_: qsd_flower.federation.runtimes.inprocess.InProcess
name: inprocess
