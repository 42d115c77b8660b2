_target_: qsd_flower.federation.runtimes.simulation.Simulation
name: simulation
