# An example for pytorch/executorch. docs/owners.md describes every key.
#
# The people come from that repository's CODEOWNERS and from the cc lines of its public threads.
# None of them has agreed to this file, so ask each team before you turn on --send.
#
# What is not listed here (exir, runtime, extension, devtools, ...) goes by CODEOWNERS.
# No team has `labels`, because ExecuTorch's own bot answers a label with a second cc line.
version: 1
repository: pytorch/executorch
fallback: dev-infra
infra: dev-infra

# The gate is red whenever any other job is.
ignore_jobs: [viable-strict-gate]
deterministic_jobs: [lint, lintrunner]
# The backend suite stays green when its tests fail, so only the digest sees them.
digest_jobs: [test-backend]
pins: [.ci/docker/ci_commit_pins/pytorch.txt, torch_pin.py]

teams:
  # Owns no files. These are CODEOWNERS's owners of the build system.
  dev-infra:
    cc: &dev-infra [larryliu0820, kirklandsign]
    # slack: "#executorch-ci"

  # backends/test is in no team's paths, on purpose: there, the flow in a test's parameters
  # names the owner, as in test_add[arm_tosa_fp], and `tests` reads it.
  arm:
    paths: [backends/arm, examples/arm]
    self_contained: true
    tests: [arm, tosa, vgf, vkml, ethos, ethosu]
    errors: [TOSA, Ethos-U, EthosUPartitioner, Vela]
    # A bare `arm` would also claim test-arm-cortex-m-size-test, and runners like ubuntu-24.04-arm.
    jobs: [Arm Backend, unittest-arm, arm-backend, arm-delegation, arm-reference, arm-ootb,
           arm-zephyr, ethos, ethosu, vgf, vkml]
    cc: "@freddan80 @per @zingo @oscarandersson8218 @digantdesai"
    # slack: {channel: C0123456789, mentions: [S0123456789]}
    # escalate: {after: 24h, cc: [digantdesai]}

  cadence:
    paths: [backends/cadence, examples/cadence]
    self_contained: true
    tests: [cadence]
    jobs: [cadence, xtensa]
    cc: [mcremon-meta]

  coreml:
    paths: [backends/apple/coreml, examples/apple/coreml, "**/test_coreml_*.py"]
    tests: [coreml]
    errors: [CoreML, Core ML, coremltools]
    jobs: [coreml]
    cc: [metascroy, cymbalrush, YifanShenSZ, kimishpatel]

  cortex_m:
    paths: [backends/cortex_m]
    # Its passes and tests import Arm's.
    depends_on: [arm]
    tests: [cortex_m]
    jobs: [cortex-m, cortex_m]
    cc: [rascani]

  mediatek:
    paths: [backends/mediatek, examples/mediatek]
    self_contained: true
    tests: [mediatek]
    errors: [Neuropilot]
    jobs: [mediatek]
    cc: [neuropilot-captain]

  metal:
    paths: [backends/apple/metal, backends/aoti]
    # A bare `metal` would also claim the microcontroller jobs that say (bare_metal).
    jobs: [Metal Backend, test-metal, model-metal, executorch-metal]
    cc: [shoumikhin]

  coreai:
    paths: [backends/apple/coreai]
    jobs: [coreai]
    cc: [shoumikhin]

  mps:
    paths: [backends/apple/mps, examples/apple/mps]
    self_contained: true
    tests: [mps]
    errors: [MPS delegate]
    jobs: [mps]
    cc: [DenisVieriu97]

  nxp:
    paths: [backends/nxp, examples/nxp]
    self_contained: true
    tests: [nxp]
    errors: [Neutron]
    jobs: [nxp]
    cc: [robert-kalmar, JakeStevens]

  qualcomm:
    paths: [backends/qualcomm, examples/qualcomm]
    self_contained: true
    tests: [qnn]
    errors: [QNN]
    jobs: [qnn, qualcomm]
    cc: [cccclai, winskuo-quic, shewu-quic, haowhsu-quic]

  samsung:
    paths: [backends/samsung, examples/samsung]
    self_contained: true
    tests: [samsung, exynos]
    errors: [Exynos]
    jobs: [samsung]
    cc: [SS-JIA, digantdesai, kimishpatel]

  vulkan:
    paths: [backends/vulkan, examples/vulkan]
    tests: [vulkan]
    errors: [vkcompute]
    jobs: [vulkan]
    cc: [SS-JIA, manuelcandales]

  # Other backends' tests use XNNPACK's tester and quantizer, so it is not self-contained.
  xnnpack:
    paths: [backends/xnnpack, examples/xnnpack, "**/test_runtime_xnnpack.py"]
    tests: [xnnpack]
    errors: [XNNPACK, XnnpackBackend, XNNExecutor]
    jobs: [xnnpack]
    cc: [digantdesai, mcr229]

  # CODEOWNERS names nobody for the next five, so dev-infra's people stand in.
  cuda:
    # backends/aoti serves CUDA and Metal. Teams that tie both get the failure.
    paths: [backends/cuda, backends/aoti, examples/cuda, "**/test_cuda_pipeline.py"]
    tests: [cuda]
    jobs: [cuda]
    cc: *dev-infra

  mlx:
    paths: [backends/mlx]
    tests: [mlx]
    jobs: [mlx]
    cc: *dev-infra

  native:
    paths: [backends/native]
    cc: *dev-infra

  openvino:
    paths: [backends/openvino, examples/openvino]
    self_contained: true
    tests: [openvino]
    errors: [OpenVINO]
    jobs: [openvino]
    cc: *dev-infra

  webgpu:
    paths: [backends/webgpu]
    tests: [webgpu]
    errors: [WebGPU]
    jobs: [webgpu]
    cc: *dev-infra

  # Shared by the backends.
  example-backend:
    paths: [backends/example]
    cc: [JacobSzwejbka, larryliu0820]

  kernels:
    paths: [kernels]
    cc: [manuelcandales, larryliu0820]

  transforms:
    paths: [backends/transforms]
    cc: [kimishpatel]
