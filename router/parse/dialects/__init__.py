"""The registry of log dialects."""

from router.parse.dialect import Dialect
from router.parse.dialects.build_commands import BuildCommands
from router.parse.dialects.cargo import Cargo
from router.parse.dialects.catch2 import Catch2
from router.parse.dialects.compiler import Compiler
from router.parse.dialects.ctest import CTest
from router.parse.dialects.dotnet import DotnetTest
from router.parse.dialects.environments import Environments
from router.parse.dialects.ggml import Ggml
from router.parse.dialects.go.events import GoJson
from router.parse.dialects.go.text import GoText
from router.parse.dialects.gradle import Gradle
from router.parse.dialects.gtest import GoogleTest
from router.parse.dialects.instrumentation import Instrumentation
from router.parse.dialects.javac import Javac
from router.parse.dialects.jest import Jest
from router.parse.dialects.lint import Lint
from router.parse.dialects.lit import Lit
from router.parse.dialects.maven import Maven
from router.parse.dialects.mocha import Mocha
from router.parse.dialects.nextest import Nextest
from router.parse.dialects.node_spec import NodeSpec
from router.parse.dialects.pip import Pip
from router.parse.dialects.playwright import Playwright
from router.parse.dialects.pre_commit import PreCommit
from router.parse.dialects.pytest import Pytest
from router.parse.dialects.rspec import RSpec
from router.parse.dialects.run_test import RunTest
from router.parse.dialects.rustc import Rustc
from router.parse.dialects.sanitizers import Sanitizers
from router.parse.dialects.swift_testing import SwiftTesting
from router.parse.dialects.tap import Tap
from router.parse.dialects.targets import Targets
from router.parse.dialects.traceback import Traceback
from router.parse.dialects.twister import Twister
from router.parse.dialects.unittest import Unittest
from router.parse.dialects.vitest import Vitest
from router.parse.dialects.xctest import XCTest

# They see a line, and finish, in this order: a runner comes before whatever runs it, and
# before the dialects for errors that any program may print.
DIALECTS: tuple[type[Dialect], ...] = (
    Nextest,
    Cargo,
    Lit,
    Twister,
    Pytest,
    Unittest,
    GoogleTest,
    Catch2,
    GoJson,
    GoText,
    Playwright,
    Vitest,
    Jest,
    Mocha,
    Maven,
    Gradle,
    Instrumentation,
    RSpec,
    DotnetTest,
    Ggml,
    XCTest,
    SwiftTesting,
    Tap,
    NodeSpec,
    CTest,
    Targets,
    Environments,
    RunTest,
    Sanitizers,
    PreCommit,
    Lint,
    Compiler,
    Rustc,
    Javac,
    BuildCommands,
    Pip,
    Traceback,
)
