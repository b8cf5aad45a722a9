//! The interfaces of the contracts that move money: Filecoin Pay and the USDFC token.

use alloy::sol;

sol! {
    /// Filecoin Pay, which holds the payer's deposit. The operator is the FWSS proxy.
    #[derive(Debug, PartialEq, Eq)]
    interface Pay {
        function accounts(address token, address owner) external view returns (
            uint256 funds, uint256 lockupCurrent, uint256 lockupRate, uint256 lockupLastSettledAt
        );
        function getAccountInfoIfSettled(address token, address owner)
            external view returns (
                uint256 fundedUntilEpoch, uint256 currentFunds, uint256 availableFunds,
                uint256 currentLockupRate
            );
        function operatorApprovals(address token, address client, address operator)
            external view returns (
                bool isApproved, uint256 rateAllowance, uint256 lockupAllowance, uint256 rateUsage,
                uint256 lockupUsage, uint256 maxLockupPeriod
            );
        function setOperatorApproval(
            address token, address operator, bool approved, uint256 rateAllowance,
            uint256 lockupAllowance, uint256 maxLockupPeriod
        ) external;
        /// Needs an ERC-20 approval first.
        function deposit(address token, address to, uint256 amount) external payable;
        function depositWithPermitAndApproveOperator(
            address token, address to, uint256 amount, uint256 deadline, uint8 v, bytes32 r,
            bytes32 s, address operator, uint256 rateAllowance, uint256 lockupAllowance,
            uint256 maxLockupPeriod
        ) external;
    }

    /// The part of USDFC that a deposit needs.
    #[derive(Debug, PartialEq, Eq)]
    interface Erc20 {
        function approve(address spender, uint256 amount) external returns (bool);
    }
}
