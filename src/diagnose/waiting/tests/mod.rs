mod bare_metal;
mod vsphere;
